// The gradients of a gated linear unit: d_a = d_out * activation'(a) * g and d_g = d_out * activation(a), computed in
// f32. A value beyond SWIGLU_OAI's limit has none.
#ifndef WGFLASH_OPS_GLU_BACKWARD_H
#define WGFLASH_OPS_GLU_BACKWARD_H

#include <wgflash/ops/glu.h>

enum { WGF_OP_GLU_BACKWARD = 28 };

enum {
    WGF_GLU_BACKWARD_X,      // as in glu
    WGF_GLU_BACKWARD_D_OUT,  // [batch, planes, rows, columns]
    WGF_GLU_BACKWARD_D_X,    // X's shape: an output
    WGF_GLU_BACKWARD_GATE,   // as in glu
    WGF_GLU_BACKWARD_D_GATE, // GATE's shape: an output, which is there whenever GATE is
};

// The options are those of wgf_glu_desc.
typedef struct wgf_glu_backward_desc {
    wgf_desc base;
    uint32_t dtype;       // WGF_F32, WGF_F16 or WGF_BF16, of X, GATE and their gradients
    uint32_t d_out_dtype; // 0: dtype
    uint32_t kind;
    uint32_t batch, planes, rows, columns;
    uint32_t with_gate, swapped;
    float alpha, limit;
    uint32_t reserved; // 0
    uint64_t x_strides[4], d_out_strides[4], d_x_strides[4], gate_strides[4], d_gate_strides[4];
} wgf_glu_backward_desc;

#define WGF_GLU_BACKWARD(...)                                                                                          \
    (&(wgf_glu_backward_desc){.base = {sizeof(wgf_glu_backward_desc), WGF_OP_GLU_BACKWARD}, __VA_ARGS__}.base)

#endif
