// The gradient of softmax, from its output: d_x = scale * out * (d_out - the sum of d_out * out). That holds with a
// mask and with sinks too.
#ifndef WGFLASH_OPS_SOFTMAX_BACKWARD_H
#define WGFLASH_OPS_SOFTMAX_BACKWARD_H

#include <wgflash/ops/along.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_SOFTMAX_BACKWARD = 29 };

// All are [batch, heads, rows, columns]. D_X is the output, and may take the place of either input.
enum { WGF_SOFTMAX_BACKWARD_OUT, WGF_SOFTMAX_BACKWARD_D_OUT, WGF_SOFTMAX_BACKWARD_D_X };

typedef struct wgf_softmax_backward_desc {
    wgf_desc base;
    uint32_t dtype;        // WGF_F32, WGF_F16 or WGF_BF16, of OUT and D_OUT
    uint32_t d_x_dtype;    // 0: dtype
    uint32_t batch, heads; // 0: 1. WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t along; // a wgf_along
    float scale;    // 0: 1
    uint64_t out_strides[4], d_out_strides[4], d_x_strides[4];
} wgf_softmax_backward_desc;

#define WGF_SOFTMAX_BACKWARD(...)                                                                                      \
    (&(wgf_softmax_backward_desc){.base = {sizeof(wgf_softmax_backward_desc), WGF_OP_SOFTMAX_BACKWARD}, __VA_ARGS__}   \
          .base)

#endif
