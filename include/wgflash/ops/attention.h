// Fused attention, forward: out = softmax(scores) V. The scores are never stored. For query i and key j, in this order:
//
//   x = scale * q . k
//   x = soft_cap * tanh(x / soft_cap)
//   x += bias - slope * |diagonal(i) - j|
//   x = -inf, if the key is hidden
//
// A row that sees no key gives zeros, and a log-sum-exp of minus infinity, or of its sink. Query head h reads key head
// h / (heads / kv_heads). Within a sequence V must be finite, even at hidden keys: a weight of 0 may multiply it. Keys
// that lie before the window of every query are never read, except the kept ones and a sequence's last.
#ifndef WGFLASH_OPS_ATTENTION_H
#define WGFLASH_OPS_ATTENTION_H

#include <wgflash/blocks.h>
#include <wgflash/cache.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_ATTENTION = 1 };

// With variable lengths, B is 1, Sq is max_tokens and Sk is max_kv_tokens. `sequences` is batch or max_seqs.
enum {
    WGF_ATTENTION_Q,          // [B, Sq, heads, head_dim], or as `layout` says
    WGF_ATTENTION_K,          // [B, Sk, kv_heads, head_dim], or as cache_layout says; absent if packed
    WGF_ATTENTION_V,          // [B, Sk, kv_heads, value_dim]; likewise
    WGF_ATTENTION_OUT,        // [B, Sq, heads, value_dim]. Rows outside every sequence are left alone
    WGF_ATTENTION_SEQ_STARTS, // i32 [max_seqs + 1]: sequence b is tokens starts[b] to starts[b + 1] - 1
    WGF_ATTENTION_KV_STARTS,  // i32 [max_seqs + 1]: the same for keys, if with_kv_starts
    WGF_ATTENTION_QKV_BIAS,   // [heads * head_dim + kv_heads * (head_dim + value_dim)]: for Q, then K, then V
    WGF_ATTENTION_BIAS,       // [sequences, heads, queries, keys], by position in the sequence; -inf hides a key
    WGF_ATTENTION_LSE,        // f32 [B, heads, Sq]: the natural logarithm of each row's sum of exponentials
    WGF_ATTENTION_VISIBLE,    // u8, of BIAS's shape: 0 hides a key
    WGF_ATTENTION_SLOPES,     // f32 [sequences, heads]: ALiBi
    WGF_ATTENTION_SINKS,      // f32 [heads]: a logit that joins every row, unscaled and uncapped, and has no value
    WGF_ATTENTION_Q_LENGTHS,  // i32 [sequences]: a sequence has only this many of the tokens that it has room for
    WGF_ATTENTION_KV_LENGTHS, // i32 [sequences]: the same for keys

    // These are all i32, and cache.h describes them.
    WGF_ATTENTION_PAGE_TABLE,
    WGF_ATTENTION_PAGE_STARTS,       // [sequences + 1]
    WGF_ATTENTION_LAST_PAGE_LENGTHS, // [sequences]

    // As wgf_scales says.
    WGF_ATTENTION_Q_SCALES,
    WGF_ATTENTION_K_SCALES,
    WGF_ATTENTION_V_SCALES,

    WGF_ATTENTION_RANDOM,        // i32 [4], with dropout, read at each run: the seed's two words, then the offset's
    WGF_ATTENTION_DROPOUT_BYTES, // u8, of BIAS's shape: an output that receives dropout's random bytes
    // attention_backward.h has the next six.
};

// A query's diagonal is the key at its own position: the last that a causal mask shows it, and the middle of its window
// and of ALiBi. Aligned bottom right, as in FlashAttention, the last query's is the last key. Aligned top left, as in
// PyTorch, the first query's is the first key. Either way query_offset is added.
typedef enum wgf_mask {
    WGF_MASK_NONE = 0,   // bottom right
    WGF_MASK_CAUSAL = 1, // bottom right
    WGF_MASK_CAUSAL_TOP_LEFT = 2,
    WGF_MASK_NONE_TOP_LEFT = 3,
} wgf_mask;

// For a side of a window.
#define WGF_UNBOUNDED 0x7FFF0000U

typedef enum wgf_attention_layout {
    WGF_LAYOUT_TOKENS_FIRST = 0, // [B, S, heads, channels]
    WGF_LAYOUT_HEADS_FIRST = 1,  // [B, heads, S, channels], for Q and OUT, and for K and V unless they are paged
    WGF_LAYOUT_PACKED_QKV = 2,   // Q holds all three: [B, S, heads + 2 * kv_heads, head_dim], as a fused projection
    WGF_LAYOUT_PACKED_HEADS = 3, // Q holds all three: [B, S, heads, 2 * head_dim + value_dim], as in ONNX Runtime
} wgf_attention_layout;

typedef struct wgf_attention_desc {
    wgf_desc base;
    uint32_t dtype;     // of Q: WGF_F32, WGF_F16, WGF_BF16, a float8 or WGF_E2M1. Also the default of the other types
    uint32_t heads;     // at least 1
    uint32_t kv_heads;  // divides heads. 0: heads
    uint32_t head_dim;  // 1 to 256
    uint32_t value_dim; // 1 to 256. 0: head_dim

    // A dense batch, of one sequence if batch is 0 and of none if it is WGF_EMPTY. With variable lengths, batch stays
    // 0, and queries and keys only size BIAS and VISIBLE, as keys does with paging: a longer sequence stays within its
    // tensors, but its result is meaningless.
    uint32_t batch, queries, keys;

    // Variable lengths, if max_seqs is not 0. These are capacities: the lengths are read on the GPU at each run, and
    // clamped to them. Unused sequences repeat the last offset.
    uint32_t max_seqs, max_tokens;
    uint32_t with_kv_starts; // 1: keys have their own offsets, up to max_kv_tokens. 0: the queries', or pages
    uint32_t max_kv_tokens;

    uint32_t layout; // a wgf_attention_layout
    uint32_t mask;   // a wgf_mask
    float scale;     // 0: 1 / sqrt(head_dim)
    uint32_t with_qkv_bias, with_bias, with_lse;

    uint64_t q_strides[4], k_strides[4], v_strides[4], out_strides[4], bias_strides[4], lse_strides[3];
    uint64_t qkv_bias_strides[1], seq_starts_strides[1], kv_starts_strides[1];

    // A query sees the keys from window_left before its diagonal to window_right after it, both included; and the first
    // kept_keys, however far to the left they are.
    uint32_t with_window, window_left, window_right, kept_keys;
    uint32_t query_offset;
    float soft_cap; // 0: none
    uint32_t with_visible, with_slopes, with_sinks, with_q_lengths, with_kv_lengths;

    uint32_t paging;       // a wgf_paging
    uint32_t cache_layout; // a wgf_cache_layout
    uint32_t pages;        // in K and V
    uint32_t page_size;    // any; a power of two spares a division
    uint32_t max_pages, with_last_page_lengths;

    uint32_t k_dtype, v_dtype; // any that dtype may be
    // WGF_BLOCKS_Q8_0 or WGF_BLOCKS_Q4_0: that tensor is u8, and a head's row is its blocks.
    uint32_t k_format, v_format;
    uint32_t out_dtype;                       // any but WGF_E2M1, whose default is WGF_F32. A float8 saturates
    uint32_t bias_dtype, qkv_bias_dtype;      // WGF_F32, WGF_F16 or WGF_BF16. 0: dtype if it is one, or else WGF_F32
    uint32_t q_scaling, k_scaling, v_scaling; // wgf_scales
    uint32_t q_scale_tokens, kv_scale_tokens; // that share a scale PER_BLOCK. 0: a whole sequence of a batch, or page
    float out_scale;                          // OUT holds the result divided by this. 0: 1

    uint64_t visible_strides[4], slopes_strides[2], sinks_strides[1], q_lengths_strides[1], kv_lengths_strides[1];
    uint64_t page_table_strides[2], page_starts_strides[1], last_page_lengths_strides[1];
    uint64_t q_scales_strides[4], k_scales_strides[4], v_scales_strides[4];

    // The weights go through dropout.h's operator, as a tensor of BIAS's shape. The log-sum-exp is not affected.
    float dropout;          // the probability, from 0 up to, but not including, 1
    uint32_t random_offset; // added to RANDOM's offset. A run uses 64 * sequences * heads offsets
    uint32_t with_dropout_bytes;
    uint32_t new_keys; // added to each of KV_LENGTHS, which then leave out what append_kv has just written
    uint64_t dropout_bytes_strides[4], random_strides[1];

    // For attention_backward.h. The forward pass ignores them, so one desc can serve both.
    uint32_t with_d_bias, with_d_sinks;
    uint64_t d_out_strides[4], d_q_strides[4], d_k_strides[4], d_v_strides[4], d_bias_strides[4], d_sinks_strides[1];

    // 1: where there are no matrix units, up to 32 products at a time may be summed in f16, for more speed and less
    // precision and range. Only for the forward pass, on plain f16 Q, K and V.
    uint32_t f16_runs;
    uint32_t reserved; // 0
} wgf_attention_desc;

#define WGF_ATTENTION(...)                                                                                             \
    (&(wgf_attention_desc){.base = {sizeof(wgf_attention_desc), WGF_OP_ATTENTION}, __VA_ARGS__}.base)

#endif
