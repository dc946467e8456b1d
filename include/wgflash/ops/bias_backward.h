// The gradient of a bias that was added to every row, as matmul's is: d_bias = the sum of the rows of d_out.
// The sums are in f32 and in a fixed order, so every run gives the same bits.
#ifndef WGFLASH_OPS_BIAS_BACKWARD_H
#define WGFLASH_OPS_BIAS_BACKWARD_H

#include <wgflash/wgflash.h>

enum { WGF_OP_BIAS_BACKWARD = 37 };

enum {
    WGF_BIAS_BACKWARD_D_OUT,  // [rows, columns]
    WGF_BIAS_BACKWARD_D_BIAS, // f32 [columns]: an output
};

typedef struct wgf_bias_backward_desc {
    wgf_desc base;
    uint32_t dtype; // WGF_F32, WGF_F16 or WGF_BF16, of D_OUT
    uint32_t rows, columns;
    uint32_t accumulate; // 1: add to what D_BIAS holds
    uint64_t d_out_strides[2], d_bias_strides[1];
} wgf_bias_backward_desc;

#define WGF_BIAS_BACKWARD(...)                                                                                         \
    (&(wgf_bias_backward_desc){.base = {sizeof(wgf_bias_backward_desc), WGF_OP_BIAS_BACKWARD}, __VA_ARGS__}.base)

#endif
