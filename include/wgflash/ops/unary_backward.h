// The gradient of an activation: d_x = d_out * activation'(x), computed in f32. The slope of relu at 0 is 0.
#ifndef WGFLASH_OPS_UNARY_BACKWARD_H
#define WGFLASH_OPS_UNARY_BACKWARD_H

#include <wgflash/ops/matmul.h>

enum { WGF_OP_UNARY_BACKWARD = 27 };

// All are [batch, planes, rows, columns]. D_X is the output, and may take the place of either input.
enum { WGF_UNARY_BACKWARD_X, WGF_UNARY_BACKWARD_D_OUT, WGF_UNARY_BACKWARD_D_X };

typedef struct wgf_unary_backward_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16, of X and D_X
    uint32_t d_out_dtype;   // 0: dtype
    uint32_t activation;    // a wgf_activation other than NONE
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t reserved; // 0
    uint64_t x_strides[4], d_out_strides[4], d_x_strides[4];
} wgf_unary_backward_desc;

#define WGF_UNARY_BACKWARD(...)                                                                                        \
    (&(wgf_unary_backward_desc){.base = {sizeof(wgf_unary_backward_desc), WGF_OP_UNARY_BACKWARD}, __VA_ARGS__}.base)

#endif
