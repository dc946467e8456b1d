// Layer normalization of each row of s = x + residual: out = (s - mean) / sqrt(variance + epsilon) * gain + bias.
#ifndef WGFLASH_OPS_LAYER_NORM_H
#define WGFLASH_OPS_LAYER_NORM_H

#include <wgflash/wgflash.h>

enum { WGF_OP_LAYER_NORM = 3 };

enum {
    WGF_LAYER_NORM_X,           // [rows, columns]
    WGF_LAYER_NORM_OUT,         // [rows, columns]
    WGF_LAYER_NORM_GAIN,        // [columns]
    WGF_LAYER_NORM_BIAS,        // [columns]
    WGF_LAYER_NORM_RESIDUAL,    // [rows, columns]
    WGF_LAYER_NORM_SUM,         // [rows, columns]: an output that receives s
    WGF_LAYER_NORM_LIVE_ROWS,   // i32 [1], read at each run: rows from this one on are left alone
    WGF_LAYER_NORM_MEAN,        // f32 [rows]: an output
    WGF_LAYER_NORM_INV_STD_DEV, // f32 [rows]: an output that receives 1 / sqrt(variance + epsilon)
};

typedef struct wgf_layer_norm_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of X and SUM
    uint32_t out_dtype; // 0: dtype
    uint32_t rows, columns;
    float epsilon; // 0: 1e-5
    uint32_t with_gain, with_bias, with_residual, with_sum, with_live_rows;
    uint64_t x_strides[2], out_strides[2], residual_strides[2], sum_strides[2], gain_strides[1], bias_strides[1];
    uint32_t with_mean, with_inv_std_dev;
    uint64_t mean_strides[1], inv_std_dev_strides[1];
    uint32_t residual_dtype; // 0: dtype
    uint32_t gain_dtype;     // of GAIN and BIAS. 0: dtype
} wgf_layer_norm_desc;

#define WGF_LAYER_NORM(...)                                                                                            \
    (&(wgf_layer_norm_desc){.base = {sizeof(wgf_layer_norm_desc), WGF_OP_LAYER_NORM}, __VA_ARGS__}.base)

#endif
