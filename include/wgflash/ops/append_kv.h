// Writes new tokens' keys and values into the cache that attention reads, converting or quantizing them. With tables,
// it first rotates K, and Q into Q_OUT, by their positions: (a, b) becomes (a cos - b sin, a sin + b cos).
//
// A sequence's n new tokens are its last: they go to positions length - n to length - 1, where `length` is what
// the page tensors tell attention. A token is not written if that is outside the sequence's room, or its entry of the
// table names no page. The rest of the cache is left alone. A cache of f16 or narrower saturates, but an infinity
// that comes as f16 stays one in an unscaled cache of f16.
#ifndef WGFLASH_OPS_APPEND_KV_H
#define WGFLASH_OPS_APPEND_KV_H

#include <wgflash/blocks.h>
#include <wgflash/cache.h>
#include <wgflash/ops/rope.h>

enum { WGF_OP_APPEND_KV = 20 };

// With variable lengths, B is 1 and S is max_tokens. `sequences` is batch or max_seqs.
enum {
    WGF_APPEND_KV_NEW_K,      // [B, S, kv_heads, head_dim]
    WGF_APPEND_KV_NEW_V,      // [B, S, kv_heads, value_dim]
    WGF_APPEND_KV_K,          // the cache, as attention's K. Without paging, [sequences, keys, kv_heads, head_dim]
    WGF_APPEND_KV_V,          // likewise
    WGF_APPEND_KV_Q,          // [B, S, heads, head_dim]
    WGF_APPEND_KV_Q_OUT,      // the same, and it may take Q's place
    WGF_APPEND_KV_COS,        // [table_rows, rotary_dim / 2], to which positions are clamped
    WGF_APPEND_KV_SIN,        // the same
    WGF_APPEND_KV_SEQ_STARTS, // i32 [max_seqs + 1]

    // These are all i32, and cache.h describes them. KV_LENGTHS is required, except with an index list.
    WGF_APPEND_KV_KV_LENGTHS,
    WGF_APPEND_KV_PAGE_TABLE,
    WGF_APPEND_KV_PAGE_STARTS,
    WGF_APPEND_KV_LAST_PAGE_LENGTHS,

    // As wgf_scales says. What is stored is the value divided by these.
    WGF_APPEND_KV_K_SCALES,
    WGF_APPEND_KV_V_SCALES,
    // Or the scales are chosen for each new token, and written here, for attention to read.
    WGF_APPEND_KV_K_SCALES_OUT,
    WGF_APPEND_KV_V_SCALES_OUT,
};

typedef struct wgf_append_kv_desc {
    wgf_desc base;
    uint32_t dtype;                         // WGF_F32, WGF_F16 or WGF_BF16, of NEW_K, NEW_V, Q and Q_OUT
    uint32_t kv_heads, head_dim, value_dim; // as in attention
    uint32_t batch, tokens;                 // a dense batch, of one sequence if batch is 0
    uint32_t max_seqs, max_tokens;          // or variable lengths, if max_seqs is not 0
    uint32_t keys;                          // that a cache without paging has room for
    uint32_t lengths_before; // 1: KV_LENGTHS leaves out the new tokens, as FlashAttention's cache_seqlens

    uint32_t with_cos;   // 1: read both tables, and rotate
    uint32_t cos_dtype;  // of both. 0: dtype
    uint32_t table_rows; // at least 1
    uint32_t rotary_dim; // even, and at most head_dim. 0: head_dim
    uint32_t pairing;    // a wgf_pairing
    uint32_t with_q;     // 1: rotate Q too
    uint32_t heads;      // of Q: a multiple of kv_heads
    uint32_t q_at_first; // 1: every row of Q is rotated for the first new position, as for attention without a mask

    // As in attention.
    uint32_t paging, cache_layout, pages, page_size, max_pages, with_kv_lengths, with_last_page_lengths;
    uint32_t k_dtype, v_dtype, k_format, v_format, k_scaling, v_scaling, kv_scale_tokens;

    uint64_t new_k_strides[4], new_v_strides[4], k_strides[4], v_strides[4], q_strides[4], q_out_strides[4];
    uint64_t cos_strides[2], sin_strides[2], seq_starts_strides[1], kv_lengths_strides[1];
    uint64_t page_table_strides[2], page_starts_strides[1], last_page_lengths_strides[1];
    uint64_t k_scales_strides[4], v_scales_strides[4];

    // For a float8 or e2m1, whose scaling is WGF_SCALES_MX, or WGF_SCALES_PER_BLOCK with a kv_scale_tokens of 1.
    uint32_t with_k_scales_out, with_v_scales_out;
    uint64_t k_scales_out_strides[4], v_scales_out_strides[4];

    // The rest is for project_kv alone.
    uint32_t width;          // of X
    uint32_t weights_format; // a wgf_block_format: NONE, or one of ggml's
    uint32_t with_bias, with_gain;
    float epsilon; // with a gain. 0: 1e-5
    uint32_t reserved;
    uint64_t x_strides[3], weights_strides[2], bias_strides[1], gain_strides[1];
} wgf_append_kv_desc;

#define WGF_APPEND_KV(...)                                                                                             \
    (&(wgf_append_kv_desc){.base = {sizeof(wgf_append_kv_desc), WGF_OP_APPEND_KV}, __VA_ARGS__}.base)

#endif
