// What append_kv's files share, with each other and with project_kv.
#ifndef WGF_OPS_APPEND_KV_APPEND_KV_H
#define WGF_OPS_APPEND_KV_APPEND_KV_H

#include "kernel/blocks.h"
#include "ops/cache/cache.h"
#include "ops/rope/rotation.h"

#include <wgflash/ops/append_kv.h>

enum { WGF_APPEND_KV_AXIS_BATCH = 1, WGF_APPEND_KV_AXIS_TOKENS, WGF_APPEND_KV_AXIS_KV_HEADS, WGF_APPEND_KV_AXIS_PAGES };

enum { WGF_APPEND_KV_MAX_HEAD_DIM = 256, WGF_APPEND_KV_MAX_HEADS = 1 << 20 };

#define WGF_APPEND_KV_FIELDS                                                                                           \
    WGF_FLOAT_DTYPE_FIELD(dtype), WGF_RANGE_FIELD(kv_heads, 1, WGF_APPEND_KV_MAX_HEADS),                               \
        WGF_RANGE_FIELD(head_dim, 1, WGF_APPEND_KV_MAX_HEAD_DIM),                                                      \
        WGF_RANGE_FIELD(value_dim, 0, WGF_APPEND_KV_MAX_HEAD_DIM), WGF_BATCH_FIELD(batch), WGF_SIZE_FIELD(tokens),     \
        WGF_SIZE_FIELD(max_seqs), WGF_SIZE_FIELD(max_tokens), WGF_SIZE_FIELD(keys), WGF_FLAG_FIELD(lengths_before),    \
        WGF_FLAG_FIELD(with_cos), WGF_OPTIONAL_FLOAT_DTYPE_FIELD(cos_dtype), WGF_SIZE_FIELD(table_rows),               \
        WGF_SIZE_FIELD(rotary_dim), WGF_ENUM_FIELD(pairing, wgf_pairing_names, 0, WGF_PAIRING_INTERLEAVED),            \
        WGF_RANGE_FIELD(heads, 0, WGF_APPEND_KV_MAX_HEADS), WGF_FLAG_FIELD(q_at_first), WGF_CACHE_FIELDS,              \
        WGF_STRIDES_FIELD(q_out_strides), WGF_STRIDES_FIELD(cos_strides), WGF_STRIDES_FIELD(sin_strides),              \
        WGF_STRIDES_FIELD(seq_starts_strides), WGF_FLAG_FIELD(with_k_scales_out), WGF_FLAG_FIELD(with_v_scales_out),   \
        WGF_STRIDES_FIELD(k_scales_out_strides), WGF_STRIDES_FIELD(v_scales_out_strides)

// clang-format off
#define WGF_APPEND_KV_SLOTS \
    [WGF_APPEND_KV_K] = {"k", .output = true}, \
    [WGF_APPEND_KV_V] = {"v", .output = true}, \
    [WGF_APPEND_KV_Q_OUT] = {"q_out", .output = true}, \
    [WGF_APPEND_KV_COS] = {.name = "cos"}, \
    [WGF_APPEND_KV_SIN] = {.name = "sin"}, \
    [WGF_APPEND_KV_SEQ_STARTS] = {"seq_starts", .by_elements = true}, \
    [WGF_APPEND_KV_KV_LENGTHS] = {"kv_lengths", .by_elements = true}, \
    [WGF_APPEND_KV_PAGE_TABLE] = {"page_table", .by_elements = true}, \
    [WGF_APPEND_KV_PAGE_STARTS] = {"page_starts", .by_elements = true}, \
    [WGF_APPEND_KV_LAST_PAGE_LENGTHS] = {"last_page_lengths", .by_elements = true}, \
    [WGF_APPEND_KV_K_SCALES] = {"k_scales", .by_elements = true}, \
    [WGF_APPEND_KV_V_SCALES] = {"v_scales", .by_elements = true}, \
    [WGF_APPEND_KV_K_SCALES_OUT] = {"k_scales_out", .output = true, .by_elements = true}, \
    [WGF_APPEND_KV_V_SCALES_OUT] = {"v_scales_out", .output = true, .by_elements = true}
// clang-format on

// Checks those fields, and declares the axes and those slots.
wgf_status wgf_append_kv_describe(wgf_problem *problem, wgf_error *error);

// After that, declares a tensor of the new tokens' heads.
void wgf_append_kv_declare_tokens(wgf_problem *problem, uint32_t slot, uint32_t heads, uint32_t channels);

static inline wgf_pages wgf_append_kv_pages(const wgf_append_kv_desc *d) {
    return WGF_PAGES_OF(d, WGF_APPEND_KV_KV_LENGTHS, d->max_seqs ? d->max_seqs : d->batch);
}

// The cache in the slot K or V.
wgf_stored wgf_append_kv_stored(const wgf_append_kv_desc *d, uint32_t slot);

static inline bool wgf_append_kv_chooses_scales(const wgf_stored *stored) {
    return stored->scales_slot >= WGF_APPEND_KV_K_SCALES_OUT;
}

// The channels that are stored together: a run, sixteen bytes of a narrow type, or all that share a new scale.
uint32_t wgf_append_kv_share(const wgf_stored *stored);

// Gives a launch all that appending.wgsl.jinja reads.
void wgf_append_kv_launch(wgf_launch *launch, const wgf_problem *problem);

// Where the cache is cut between pages, each piece visits every token, but only the first may write Q_OUT.
static inline uint64_t wgf_append_kv_q_heads(const wgf_problem *problem) {
    return problem->axes[WGF_APPEND_KV_AXIS_PAGES].first == 0 ? problem->tensors[WGF_APPEND_KV_Q_OUT].shape[2] : 0;
}

extern const wgf_variant wgf_append_kv_plain;

#endif
