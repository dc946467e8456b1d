// Merges attention's results over two sets of keys, such as a shared prefix and a sequence's own, into that over both:
//
//   lse = ln(e^a_lse + e^b_lse);   out = e^(a_lse - lse) a + e^(b_lse - lse) b
//
// A part whose log-sum-exp is infinite saw no key, and its row may hold anything. If neither saw one, the result is
// zeros and minus infinity. A sink belongs in one part only.
#ifndef WGFLASH_OPS_MERGE_ATTENTION_H
#define WGFLASH_OPS_MERGE_ATTENTION_H

#include <wgflash/wgflash.h>

enum { WGF_OP_MERGE_ATTENTION = 22 };

// The shapes are those of attention's OUT and LSE.
enum {
    WGF_MERGE_ATTENTION_A,     // [batch, tokens, heads, value_dim]
    WGF_MERGE_ATTENTION_B,     // the same
    WGF_MERGE_ATTENTION_OUT,   // the same, and it may take the place of either
    WGF_MERGE_ATTENTION_A_LSE, // f32 [batch, heads, tokens]
    WGF_MERGE_ATTENTION_B_LSE, // the same
    WGF_MERGE_ATTENTION_LSE,   // the same, if with_lse, and it may take the place of either
};

typedef struct wgf_merge_attention_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of A and B
    uint32_t out_dtype; // one of those. 0: dtype
    uint32_t batch;     // 0: one; WGF_EMPTY: none
    uint32_t tokens, heads;
    uint32_t value_dim;   // 1 to 256
    uint32_t heads_first; // 1: A, B and OUT are [batch, heads, tokens, value_dim]
    uint32_t with_lse;
    uint64_t a_strides[4], b_strides[4], out_strides[4], a_lse_strides[3], b_lse_strides[3], lse_strides[3];
} wgf_merge_attention_desc;

#define WGF_MERGE_ATTENTION(...)                                                                                       \
    (&(wgf_merge_attention_desc){.base = {sizeof(wgf_merge_attention_desc), WGF_OP_MERGE_ATTENTION}, __VA_ARGS__}.base)

#endif
