// out = scale x + bias, with two numbers, computed in f32.
#ifndef WGFLASH_OPS_SCALE_H
#define WGFLASH_OPS_SCALE_H

#include <wgflash/wgflash.h>

enum { WGF_OP_SCALE = 12 };

// Both are [batch, planes, rows, columns].
enum { WGF_SCALE_X, WGF_SCALE_OUT };

typedef struct wgf_scale_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype;     // 0: dtype
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    float scale, bias; // these have no defaults: a scale of 0 multiplies by 0
    uint64_t x_strides[4], out_strides[4];
} wgf_scale_desc;

#define WGF_SCALE(...) (&(wgf_scale_desc){.base = {sizeof(wgf_scale_desc), WGF_OP_SCALE}, __VA_ARGS__}.base)

#endif
