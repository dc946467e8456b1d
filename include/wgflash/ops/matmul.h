// Batched matrix product with a fused ending: out = activation(A B + bias) + residual, summed in f32.
//
// For a few rows, where a dispatch costs more than its arithmetic, A can be made on the way in. Only the variant `rows`
// does so, which is slow for many. With a gain, A is first put through rms_norm. With a gate, activation(A) * GATE
// takes the place of A, and the sum has no activation.
//
// For training, SUM receives A B + bias, and a later product can end with the activation's slope at that sum:
// out = (A B + bias) * activation'(SAVED_SUM) + residual. docs/operators/training.md has the recipe for every gradient.
#ifndef WGFLASH_OPS_MATMUL_H
#define WGFLASH_OPS_MATMUL_H

#include <wgflash/blocks.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_MATMUL = 2 };

// Here `batch` stands for two axes, [outer_batch, batch].
enum {
    WGF_MATMUL_A,         // [batch, m, k], or [batch, k, m] if transpose_a
    WGF_MATMUL_B,         // [batch, k, n], or [batch, n, k] if transpose_b, as a linear layer's weights are
    WGF_MATMUL_OUT,       // [batch, m, n]
    WGF_MATMUL_BIAS,      // [n]
    WGF_MATMUL_RESIDUAL,  // [batch, m, n], of OUT's type
    WGF_MATMUL_LIVE_ROWS, // i32 [1], read at each run: rows of OUT from this one on are left alone
    // With a b_format, B is u8 [batch, n, bytes of a row]. The UINT formats have these too, with ceil(k / block_size)
    // blocks:
    WGF_MATMUL_SCALES,      // [batch, n, blocks]
    WGF_MATMUL_ZERO_POINTS, // the same; or u8, each row packed as B's codes are. If absent, half of the codes' range
    // i32 [block_indices_length]: for each k, the block whose scale and zero point it takes, clamped to those there are
    WGF_MATMUL_BLOCK_INDICES,
    WGF_MATMUL_GAIN, // f32 [k]. With it, A is f32 too, whatever dtype is
    WGF_MATMUL_GATE, // of A's shape and type, and with its outer stride
    // Both of OUT's shape and type, and with its strides. Neither goes with a gate.
    WGF_MATMUL_SUM,       // an output: what the activation was given
    WGF_MATMUL_SAVED_SUM, // OUT may take its place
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
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of A, SCALES, and B unless that is quantized
    uint32_t out_dtype; // 0: dtype
    uint32_t batch;     // 0: one product; WGF_EMPTY: none. To share an operand, make its first stride WGF_BROADCAST
    uint32_t m, n, k;   // any may be 0
    uint32_t transpose_a, transpose_b;
    uint32_t activation; // a wgf_activation
    uint32_t with_bias, with_residual, with_live_rows;
    uint64_t a_strides[3], b_strides[3], out_strides[3], residual_strides[3], bias_strides[1];
    uint32_t b_format;   // a wgf_block_format. Any but NONE implies transpose_b
    uint32_t block_size; // of a UINT format: a power of two from 16 on. 0: 32
    uint32_t with_zero_points;
    uint32_t zero_points_dtype; // WGF_U8 or dtype. 0: WGF_U8
    uint64_t scales_strides[3], zero_points_strides[3];
    // A second batch axis, outside the first, for operands that are shared along only one of the two.
    uint64_t outer_strides[8]; // by slot, up to ZERO_POINTS. As in the others, 0 is dense, and WGF_BROADCAST shares
    uint32_t outer_batch;      // as batch
    uint32_t with_block_indices;
    uint32_t block_indices_length; // at least k, past which nothing is read. 0: k
    float epsilon;                 // with a gain. 0: 1e-5
    uint32_t with_gain, with_gate; // one at most
    uint64_t gain_strides[1], gate_strides[3];
    uint32_t with_sum, with_saved_sum; // one at most
    uint32_t bias_dtype;               // 0: dtype
    // 1: where there are no matrix units, up to 32 products at a time may be summed in f16, for more speed and less
    // precision and range. Only for plain f16 A and B.
    uint32_t f16_runs;
} wgf_matmul_desc;

#define WGF_MATMUL(...) (&(wgf_matmul_desc){.base = {sizeof(wgf_matmul_desc), WGF_OP_MATMUL}, __VA_ARGS__}.base)

#endif
