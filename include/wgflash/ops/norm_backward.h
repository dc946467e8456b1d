// The gradients of rms_norm and layer_norm. With n the normalized row, r its 1 / sqrt(variance + epsilon), and
// g = d_out * gain:
//
//   d_x = r * (g - n * mean(g * n)) + d_sum, from which layer_norm also takes r * mean(g)
//   d_gain = the sum of d_out * n over all rows, and d_bias = that of d_out
//
// Each row's statistics are computed again, so the forward pass need keep nothing but what it normalized.
#ifndef WGFLASH_OPS_NORM_BACKWARD_H
#define WGFLASH_OPS_NORM_BACKWARD_H

#include <wgflash/wgflash.h>

enum { WGF_OP_RMS_NORM_BACKWARD = 24, WGF_OP_LAYER_NORM_BACKWARD = 25 };

// D_X may take the place of X, D_OUT or D_SUM.
enum {
    WGF_NORM_BACKWARD_X,          // [rows, heads * columns]: what was normalized, which after a residual is SUM
    WGF_NORM_BACKWARD_D_OUT,      // the same shape
    WGF_NORM_BACKWARD_D_X,        // the same: an output
    WGF_NORM_BACKWARD_GAIN,       // [columns]
    WGF_NORM_BACKWARD_D_SUM,      // X's shape: the gradient that reaches X past the norm, along a residual stream
    WGF_NORM_BACKWARD_D_RESIDUAL, // X's shape: an output that receives D_X again, in a type of its own
    WGF_NORM_BACKWARD_D_GAIN,     // f32 [columns]: an output
    WGF_NORM_BACKWARD_D_BIAS,     // f32 [columns]: an output
};

typedef struct wgf_norm_backward_desc {
    wgf_desc base;
    uint32_t dtype;                                     // WGF_F32, WGF_F16 or WGF_BF16, of X, D_X and D_SUM
    uint32_t d_out_dtype, gain_dtype, d_residual_dtype; // 0: dtype
    uint32_t rows, columns;
    uint32_t heads; // a row is this many heads of `columns`, side by side, and each is normalized alone. 0: 1
    float epsilon;  // 0: 1e-5
    uint32_t with_gain, with_d_sum, with_d_residual, with_d_gain, with_d_bias;
    uint32_t accumulate; // 1: add to what D_GAIN and D_BIAS hold
    uint64_t x_strides[2], d_out_strides[2], d_x_strides[2], d_sum_strides[2], d_residual_strides[2];
    uint64_t gain_strides[1], d_gain_strides[1], d_bias_strides[1];
} wgf_norm_backward_desc;

#define WGF_NORM_BACKWARD(tag, ...)                                                                                    \
    (&(wgf_norm_backward_desc){.base = {sizeof(wgf_norm_backward_desc), tag}, __VA_ARGS__}.base)
#define WGF_RMS_NORM_BACKWARD(...) WGF_NORM_BACKWARD(WGF_OP_RMS_NORM_BACKWARD, __VA_ARGS__)
#define WGF_LAYER_NORM_BACKWARD(...) WGF_NORM_BACKWARD(WGF_OP_LAYER_NORM_BACKWARD, __VA_ARGS__)

#endif
