// Batched matrix product with a fused ending: out = activation(A B + bias) + residual, summed in f32.
#ifndef WGFLASH_OPS_MATMUL_H
#define WGFLASH_OPS_MATMUL_H

#include <wgflash/wgflash.h>

enum { WGF_OP_MATMUL = 2 };

enum {
    WGF_MATMUL_A,         // [batch, m, k], or [batch, k, m] if transpose_a
    WGF_MATMUL_B,         // [batch, k, n], or [batch, n, k] if transpose_b, as a linear layer's weights are
    WGF_MATMUL_OUT,       // [batch, m, n]
    WGF_MATMUL_BIAS,      // [n]
    WGF_MATMUL_RESIDUAL,  // [batch, m, n], of OUT's type
    WGF_MATMUL_LIVE_ROWS, // i32 [1], read at each run: rows of OUT from this one on are left alone
};

typedef enum wgf_activation {
    WGF_ACTIVATION_NONE = 0,
    WGF_ACTIVATION_RELU = 1,
    WGF_ACTIVATION_GELU = 2, // by the error function
    WGF_ACTIVATION_GELU_TANH = 3,
    WGF_ACTIVATION_SILU = 4,
    WGF_ACTIVATION_RELU_SQUARED = 5,
} wgf_activation;

typedef struct wgf_matmul_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of A, B and BIAS
    uint32_t out_dtype; // 0: dtype
    uint32_t batch;     // 0: one product; WGF_EMPTY: none. To share an operand, make its first stride WGF_BROADCAST
    uint32_t m, n, k;   // any may be 0
    uint32_t transpose_a, transpose_b;
    uint32_t activation; // a wgf_activation
    uint32_t with_bias, with_residual, with_live_rows;
    uint64_t a_strides[3], b_strides[3], out_strides[3], residual_strides[3], bias_strides[1];
} wgf_matmul_desc;

#define WGF_MATMUL(...) (&(wgf_matmul_desc){.base = {sizeof(wgf_matmul_desc), WGF_OP_MATMUL}, __VA_ARGS__}.base)

#endif
