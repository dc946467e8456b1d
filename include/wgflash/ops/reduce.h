// The sum, mean or maximum along an axis, or the index of that maximum.
#ifndef WGFLASH_OPS_REDUCE_H
#define WGFLASH_OPS_REDUCE_H

#include <wgflash/ops/along.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_REDUCE = 9 };

enum {
    WGF_REDUCE_X,   // [batch, rows, columns]
    WGF_REDUCE_OUT, // [batch, rows]; or [batch, columns] with WGF_ALONG_ROWS
};

typedef enum wgf_reduce_mode {
    WGF_REDUCE_SUM, // the only one that takes an empty axis
    WGF_REDUCE_MEAN,
    WGF_REDUCE_MAX,    // a NaN counts as the largest value
    WGF_REDUCE_ARGMAX, // the first index of that maximum
} wgf_reduce_mode;

typedef struct wgf_reduce_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype; // one of those, but WGF_I32 for argmax. 0: dtype, or WGF_I32
    uint32_t batch;     // 0: 1. WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t along;    // a wgf_along
    uint32_t mode;     // a wgf_reduce_mode
    uint32_t reserved; // 0
    uint64_t x_strides[3], out_strides[2];
} wgf_reduce_desc;

#define WGF_REDUCE(...) (&(wgf_reduce_desc){.base = {sizeof(wgf_reduce_desc), WGF_OP_REDUCE}, __VA_ARGS__}.base)

#endif
