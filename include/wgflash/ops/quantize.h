// ONNX's linear quantization. dequantize: out = (x - zero_point) * scale. quantize: out = x / scale + zero_point,
// rounded and clamped. A tensor is seen as [outer, channels, inner], around the axis along which the scale varies.
#ifndef WGFLASH_OPS_QUANTIZE_H
#define WGFLASH_OPS_QUANTIZE_H

#include <wgflash/wgflash.h>

enum { WGF_OP_QUANTIZE = 16, WGF_OP_DEQUANTIZE = 17 };

enum {
    WGF_LINEAR_X,          // [outer, channels, inner]
    WGF_LINEAR_SCALE,      // shaped as wgf_scaling says
    WGF_LINEAR_ZERO_POINT, // like SCALE, but of the quantized type
    WGF_LINEAR_OUT,        // [outer, channels, inner]
};

typedef enum wgf_scaling {
    WGF_SCALING_PER_TENSOR = 0, // [1, 1, 1]
    WGF_SCALING_PER_AXIS = 1,   // [1, channels, 1]
    WGF_SCALING_BLOCKED = 2,    // [outer, ceil(channels / block_size), inner]
} wgf_scaling;

// The quantized types are WGF_U8 to WGF_E2M1. Besides floats, quantize takes WGF_I32 as X and as SCALE.
typedef struct wgf_linear_desc {
    wgf_desc base;
    uint32_t dtype;                  // of X. dequantize: a quantized type or WGF_I32. quantize: a float
    uint32_t scale_dtype;            // a float or WGF_E8M0. 0: WGF_F32
    uint32_t out_dtype;              // dequantize: a float; 0: scale_dtype. quantize: a quantized type; 0: WGF_U8
    uint32_t outer, channels, inner; // 0: 1. WGF_EMPTY: none
    uint32_t scaling;                // a wgf_scaling
    uint32_t block_size;             // only for WGF_SCALING_BLOCKED
    uint32_t with_zero_point;
    uint32_t precision;   // quantize: the float in which it divides. 0: scale_dtype if that is one, or else WGF_F32
    uint32_t unsaturated; // quantize: beyond a float8's range, give an infinity or NaN and not the largest value
    uint32_t reserved;
    // Strides count elements, even those of under 8 bits. A view starts at the low bits of its first byte.
    uint64_t x_strides[3], out_strides[3], scale_strides[3], zero_point_strides[3];
} wgf_linear_desc;

#define WGF_QUANTIZE(...) (&(wgf_linear_desc){.base = {sizeof(wgf_linear_desc), WGF_OP_QUANTIZE}, __VA_ARGS__}.base)
#define WGF_DEQUANTIZE(...) (&(wgf_linear_desc){.base = {sizeof(wgf_linear_desc), WGF_OP_DEQUANTIZE}, __VA_ARGS__}.base)

#endif
