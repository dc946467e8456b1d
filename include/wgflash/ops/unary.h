// An activation of each element, computed in f32.
#ifndef WGFLASH_OPS_UNARY_H
#define WGFLASH_OPS_UNARY_H

#include <wgflash/ops/matmul.h>

enum { WGF_OP_UNARY = 11 };

// Both are [batch, planes, rows, columns].
enum { WGF_UNARY_X, WGF_UNARY_OUT };

typedef struct wgf_unary_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype;     // 0: dtype
    uint32_t activation;    // a wgf_activation other than NONE
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t reserved; // 0
    uint64_t x_strides[4], out_strides[4];
} wgf_unary_desc;

#define WGF_UNARY(...) (&(wgf_unary_desc){.base = {sizeof(wgf_unary_desc), WGF_OP_UNARY}, __VA_ARGS__}.base)

#endif
