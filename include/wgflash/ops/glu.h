// Gated linear units: out = activation(a) g, computed in f32. a and g are two tensors, or the halves of each row of
// one.
#ifndef WGFLASH_OPS_GLU_H
#define WGFLASH_OPS_GLU_H

#include <wgflash/wgflash.h>

enum { WGF_OP_GLU = 13 };

enum {
    WGF_GLU_X,    // [batch, planes, rows, 2 columns]: a, then g. With GATE it is a alone, and has OUT's shape
    WGF_GLU_OUT,  // [batch, planes, rows, columns]
    WGF_GLU_GATE, // g, of OUT's shape
};

// Numbered as in ggml.
typedef enum wgf_glu_kind {
    WGF_GLU_REGLU = 0,
    WGF_GLU_GEGLU = 1, // by tanh
    WGF_GLU_SWIGLU = 2,
    WGF_GLU_SWIGLU_OAI = 3, // a sigmoid(alpha a) (g + 1), with a at most `limit`, and g within it either way
    WGF_GLU_GEGLU_ERF = 4,
    WGF_GLU_GEGLU_QUICK = 5, // a sigmoid(1.702 a) g
} wgf_glu_kind;

typedef struct wgf_glu_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16, of X and GATE
    uint32_t out_dtype;     // 0: dtype
    uint32_t kind;          // a wgf_glu_kind
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t with_gate;
    uint32_t swapped;   // without GATE: g is the first half
    float alpha, limit; // for SWIGLU_OAI. 0: 1.702 and 7
    uint32_t reserved;  // 0
    uint64_t x_strides[4], out_strides[4], gate_strides[4];
} wgf_glu_desc;

#define WGF_GLU(...) (&(wgf_glu_desc){.base = {sizeof(wgf_glu_desc), WGF_OP_GLU}, __VA_ARGS__}.base)

#endif
