// RMS normalization of each row of s = x + residual: out = s / sqrt(mean(s * s) + epsilon) * gain.
#ifndef WGFLASH_OPS_RMS_NORM_H
#define WGFLASH_OPS_RMS_NORM_H

#include <wgflash/wgflash.h>

enum { WGF_OP_RMS_NORM = 8 };

enum {
    WGF_RMS_NORM_X,         // [rows, heads * columns]
    WGF_RMS_NORM_OUT,       // [rows, heads * columns]
    WGF_RMS_NORM_GAIN,      // [columns]
    WGF_RMS_NORM_RESIDUAL,  // [rows, heads * columns]
    WGF_RMS_NORM_SUM,       // [rows, heads * columns]: an output that receives s
    WGF_RMS_NORM_LIVE_ROWS, // i32 [1], read at each run: rows from this one on are left alone
};

typedef struct wgf_rms_norm_desc {
    wgf_desc base;
    uint32_t dtype;                 // WGF_F32, WGF_F16 or WGF_BF16, of X and SUM
    uint32_t out_dtype, gain_dtype; // 0: dtype
    uint32_t rows, columns;
    float epsilon; // 0: 1e-5
    uint32_t with_gain, with_residual, with_sum, with_live_rows;
    uint64_t x_strides[2], out_strides[2], residual_strides[2], sum_strides[2], gain_strides[1];
    uint32_t residual_dtype; // 0: dtype
    uint32_t heads;          // a row is this many heads of `columns`, side by side, and each is normalized alone. 0: 1
} wgf_rms_norm_desc;

#define WGF_RMS_NORM(...) (&(wgf_rms_norm_desc){.base = {sizeof(wgf_rms_norm_desc), WGF_OP_RMS_NORM}, __VA_ARGS__}.base)

#endif
