// Fused attention, forward: out = softmax(scale * Q K^T + bias, under the mask) V. The scores are never stored.
//
// A row that sees no key gives zeros, and a log-sum-exp of minus infinity. Query head h reads key head
// h / (heads / kv_heads). Within a sequence V must be finite, even at hidden keys: a weight of 0 may multiply it.
#ifndef WGFLASH_OPS_ATTENTION_H
#define WGFLASH_OPS_ATTENTION_H

#include <wgflash/wgflash.h>

enum { WGF_OP_ATTENTION = 1 };

// With variable lengths, B is 1, Sq is max_tokens and Sk is max_kv_tokens, except in BIAS.
enum {
    WGF_ATTENTION_Q,          // [B, Sq, heads, head_dim], or as `layout` says
    WGF_ATTENTION_K,          // [B, Sk, kv_heads, head_dim]; absent if packed
    WGF_ATTENTION_V,          // [B, Sk, kv_heads, value_dim]; absent if packed
    WGF_ATTENTION_OUT,        // [B, Sq, heads, value_dim]. Rows outside every sequence are left alone
    WGF_ATTENTION_SEQ_STARTS, // i32 [max_seqs + 1]: sequence b is tokens starts[b] to starts[b + 1] - 1
    WGF_ATTENTION_KV_STARTS,  // i32 [max_seqs + 1]: the same for keys, if with_kv_starts
    WGF_ATTENTION_QKV_BIAS,   // [heads * head_dim + kv_heads * (head_dim + value_dim)]: for Q, then K, then V
    WGF_ATTENTION_BIAS,       // [batch or max_seqs, heads, queries, keys], by position in the sequence; not scaled
    WGF_ATTENTION_LSE,        // f32 [B, heads, Sq]: the natural logarithm of each row's sum of exponentials
};

typedef enum wgf_mask {
    WGF_MASK_NONE = 0,
    WGF_MASK_CAUSAL = 1,          // the last query sees the last key, as in FlashAttention
    WGF_MASK_CAUSAL_TOP_LEFT = 2, // the first query sees the first key alone, as in PyTorch
} wgf_mask;

typedef enum wgf_attention_layout {
    WGF_LAYOUT_TOKENS_FIRST = 0, // [B, S, heads, channels]
    WGF_LAYOUT_HEADS_FIRST = 1,  // [B, heads, S, channels], for Q, K, V and OUT
    WGF_LAYOUT_PACKED_QKV = 2,   // Q holds all three: [B, S, heads + 2 * kv_heads, head_dim], as a fused projection
    WGF_LAYOUT_PACKED_HEADS = 3, // Q holds all three: [B, S, heads, 2 * head_dim + value_dim], as in ONNX Runtime
} wgf_attention_layout;

typedef struct wgf_attention_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of every floating-point tensor but LSE
    uint32_t heads;     // at least 1
    uint32_t kv_heads;  // divides heads. 0: heads
    uint32_t head_dim;  // 1 to 256
    uint32_t value_dim; // 1 to 256. 0: head_dim

    // A dense batch, of one sequence if batch is 0 and of none if it is WGF_EMPTY. With variable lengths, batch stays
    // 0, and queries and keys only size BIAS: a longer sequence stays within its tensors, but its result is
    // meaningless.
    uint32_t batch, queries, keys;

    // Variable lengths, if max_seqs is not 0. These are capacities: the lengths are read on the GPU at each run, and
    // clamped to them. Unused sequences repeat the last offset.
    uint32_t max_seqs, max_tokens;
    uint32_t with_kv_starts; // 1: keys have offsets of their own, up to max_kv_tokens. 0: those of the queries
    uint32_t max_kv_tokens;

    uint32_t layout; // a wgf_attention_layout
    uint32_t mask;   // a wgf_mask
    float scale;     // 0: 1 / sqrt(head_dim)
    uint32_t with_qkv_bias, with_bias, with_lse;

    uint64_t q_strides[4], k_strides[4], v_strides[4], out_strides[4], bias_strides[4], lse_strides[3];
    uint64_t qkv_bias_strides[1], seq_starts_strides[1], kv_starts_strides[1];
} wgf_attention_desc;

#define WGF_ATTENTION(...)                                                                                             \
    (&(wgf_attention_desc){.base = {sizeof(wgf_attention_desc), WGF_OP_ATTENTION}, __VA_ARGS__}.base)

#endif
