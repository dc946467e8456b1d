// Converts between floating-point types: out = scale x, with zeros after the last row and column if it is padded.
#ifndef WGFLASH_OPS_CAST_H
#define WGFLASH_OPS_CAST_H

#include <wgflash/wgflash.h>

enum { WGF_OP_CAST = 14 };

enum {
    WGF_CAST_X,   // [batch, planes, rows, columns]
    WGF_CAST_OUT, // the same, with rows and columns each rounded up to a multiple of `padding`
};

typedef struct wgf_cast_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype;     // 0: dtype
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    float scale;      // 0: 1
    uint32_t padding; // 0: 1, which adds nothing. At most 65536
    uint64_t x_strides[4], out_strides[4];
} wgf_cast_desc;

#define WGF_CAST(...) (&(wgf_cast_desc){.base = {sizeof(wgf_cast_desc), WGF_OP_CAST}, __VA_ARGS__}.base)

#endif
