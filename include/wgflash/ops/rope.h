// Rotary position embedding: each pair (a, b) of a head's channels becomes (a cos t - b sin t, a sin t + b cos t).
// Channels from rotary_dim on are copied.
//
// Without tables, pair k at position p has t = p * freq_base^(-2 k / rotary_dim) * freq_scale / factors[k], as in ggml.
// The angle is reduced in integers, so it is as accurate at position 10^9 as at position 1.
#ifndef WGFLASH_OPS_ROPE_H
#define WGFLASH_OPS_ROPE_H

#include <wgflash/wgflash.h>

enum { WGF_OP_ROPE = 15 };

enum {
    WGF_ROPE_X,         // [batch, tokens, heads, head_dim], or [batch, heads, tokens, head_dim] if heads_first
    WGF_ROPE_OUT,       // the same
    WGF_ROPE_POSITIONS, // i32 [batch, tokens]. Without it, a token's position is its index
    WGF_ROPE_FACTORS,   // f32 [rotary_dim / 2], positive: each divides a frequency
    WGF_ROPE_COS,       // [1, table_rows, rotary_dim / 2], to which positions are clamped; without positions,
    WGF_ROPE_SIN,       // [batch, tokens, rotary_dim / 2]
};

typedef enum wgf_pairing {
    WGF_PAIRING_HALVES = 0,      // channels k and k + rotary_dim / 2: Llama in transformers, ggml's NEOX
    WGF_PAIRING_INTERLEAVED = 1, // channels 2 k and 2 k + 1: GPT-J, ggml's NORMAL
} wgf_pairing;

typedef struct wgf_rope_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of X and OUT
    uint32_t cos_dtype; // of both tables. 0: dtype
    uint32_t batch;     // 0: one sequence; WGF_EMPTY: none
    uint32_t tokens, heads, head_dim;
    uint32_t rotary_dim; // even; at most head_dim, and without tables at most 1024. 0: head_dim
    uint32_t pairing;    // a wgf_pairing
    uint32_t heads_first;
    uint32_t with_positions, with_factors;
    uint32_t with_cos;   // 1: read both tables. The fields from freq_base to original_context then stay 0
    uint32_t table_rows; // with tables and positions

    float freq_base;   // above 1. 0: 10000
    float freq_scale;  // 0: 1
    float attn_factor; // multiplies the rotated channels. 0: 1

    // YaRN, if ext_factor is not 0: fast pairs keep their own frequency, slow ones get freq_scale, and those between
    // get a blend. attn_factor is then multiplied by 1 + 0.1 ln(1 / freq_scale).
    float ext_factor;
    float beta_fast, beta_slow; // turns in the original context at the two ends of the blend. 0: 32 and 1
    uint32_t original_context;

    uint64_t x_strides[4], out_strides[4], positions_strides[2], factors_strides[1], cos_strides[3], sin_strides[3];

    uint32_t
        backward; // 1: turn by -t, which gives the gradient: X is then that of the output, and OUT that of the input
    uint32_t reserved; // 0
} wgf_rope_desc;

#define WGF_ROPE(...) (&(wgf_rope_desc){.base = {sizeof(wgf_rope_desc), WGF_OP_ROPE}, __VA_ARGS__}.base)

#endif
