// Softmax of w = scale * x + slope * mask: out = exp(w) / (the sum of exp(w) + exp(sink)).
#ifndef WGFLASH_OPS_SOFTMAX_H
#define WGFLASH_OPS_SOFTMAX_H

#include <wgflash/ops/along.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_SOFTMAX = 7 };

enum {
    WGF_SOFTMAX_X,     // [batch, heads, rows, columns]
    WGF_SOFTMAX_OUT,   // [batch, heads, rows, columns]
    WGF_SOFTMAX_MASK,  // [mask_batch, mask_heads, mask_rows, columns]: head h reads h % mask_heads, and likewise batch
    WGF_SOFTMAX_SINKS, // f32 [heads]: a logit that takes its share of every row, and has no output
};

typedef struct wgf_softmax_desc {
    wgf_desc base;
    uint32_t dtype;                 // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype, mask_dtype; // 0: dtype
    uint32_t batch, heads;          // 0: 1. WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t along; // a wgf_along
    float scale;    // at most 1e18 in size. 0: 1
    float max_bias; // ALiBi: the heads' slopes fall to 2^-max_bias; at most 60. It needs a mask. 0: every slope is 1
    uint32_t with_mask, with_sinks;
    uint32_t mask_batch, mask_heads; // they divide batch and heads. 0: 1
    uint32_t mask_rows;              // at least rows; the rest is not read. 0: rows
    uint32_t reserved;               // 0
    uint64_t x_strides[4], out_strides[4], mask_strides[4], sinks_strides[1];
} wgf_softmax_desc;

#define WGF_SOFTMAX(...) (&(wgf_softmax_desc){.base = {sizeof(wgf_softmax_desc), WGF_OP_SOFTMAX}, __VA_ARGS__}.base)

#endif
