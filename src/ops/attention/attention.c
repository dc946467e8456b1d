// Attention's fields, slots and variants.
#include "ops/attention/attention.h"

#define DESC wgf_attention_desc

enum { MAX_HEAD_DIM = 256, MAX_HEADS = 1 << 20, MAX_QUERY_OFFSET = 1 << 30 };

static const char *const layout_names[] = {"tokens_first", "heads_first", "packed_qkv", "packed_heads", NULL};
static const char *const mask_names[] = {"none", "causal", "causal_top_left", "none_top_left", NULL};

const wgf_field wgf_attention_fields[] = {
    WGF_ENUM_FIELD(dtype, wgf_dtype_names, WGF_F32, WGF_E2M1),
    WGF_RANGE_FIELD(heads, 1, MAX_HEADS),
    WGF_RANGE_FIELD(kv_heads, 0, MAX_HEADS),
    WGF_RANGE_FIELD(head_dim, 1, MAX_HEAD_DIM),
    WGF_RANGE_FIELD(value_dim, 0, MAX_HEAD_DIM),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(queries),
    WGF_SIZE_FIELD(keys),
    WGF_SIZE_FIELD(max_seqs),
    WGF_SIZE_FIELD(max_tokens),
    WGF_FLAG_FIELD(with_kv_starts),
    WGF_SIZE_FIELD(max_kv_tokens),
    WGF_ENUM_FIELD(layout, layout_names, 0, WGF_LAYOUT_PACKED_HEADS),
    WGF_ENUM_FIELD(mask, mask_names, 0, WGF_MASK_NONE_TOP_LEFT),
    WGF_FLOAT_FIELD(scale),
    WGF_FLAG_FIELD(with_qkv_bias),
    WGF_FLAG_FIELD(with_bias),
    WGF_FLAG_FIELD(with_lse),
    WGF_STRIDES_FIELD(q_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(bias_strides),
    WGF_STRIDES_FIELD(lse_strides),
    WGF_STRIDES_FIELD(qkv_bias_strides),
    WGF_STRIDES_FIELD(seq_starts_strides),
    WGF_STRIDES_FIELD(kv_starts_strides),
    WGF_FLAG_FIELD(with_window),
    WGF_SIZE_FIELD(window_left),
    WGF_SIZE_FIELD(window_right),
    WGF_SIZE_FIELD(kept_keys),
    WGF_RANGE_FIELD(query_offset, 0, MAX_QUERY_OFFSET),
    WGF_FLOAT_FIELD(soft_cap),
    WGF_FLAG_FIELD(with_visible),
    WGF_FLAG_FIELD(with_slopes),
    WGF_FLAG_FIELD(with_sinks),
    WGF_FLAG_FIELD(with_q_lengths),
    WGF_CACHE_FIELDS,
    WGF_ENUM_FIELD(out_dtype, wgf_dtype_names, 0, WGF_E5M2FNUZ),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(bias_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(qkv_bias_dtype),
    WGF_ENUM_FIELD(q_scaling, wgf_scales_names, 0, WGF_SCALES_MX_TOKENS),
    WGF_SIZE_FIELD(q_scale_tokens),
    WGF_NONZERO_FLOAT_FIELD(out_scale),
    WGF_STRIDES_FIELD(visible_strides),
    WGF_STRIDES_FIELD(slopes_strides),
    WGF_STRIDES_FIELD(sinks_strides),
    WGF_STRIDES_FIELD(q_lengths_strides),
    WGF_STRIDES_FIELD(q_scales_strides),
    WGF_FLOAT_FIELD(dropout),
    WGF_RANGE_FIELD(random_offset, 0, UINT32_MAX),
    WGF_FLAG_FIELD(with_dropout_bytes),
    WGF_RANGE_FIELD(new_keys, 0, WGF_MAX_SIZE),
    WGF_STRIDES_FIELD(dropout_bytes_strides),
    WGF_STRIDES_FIELD(random_strides),
    WGF_FLAG_FIELD(with_d_bias),
    WGF_FLAG_FIELD(with_d_sinks),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_q_strides),
    WGF_STRIDES_FIELD(d_k_strides),
    WGF_STRIDES_FIELD(d_v_strides),
    WGF_STRIDES_FIELD(d_bias_strides),
    WGF_STRIDES_FIELD(d_sinks_strides),
    WGF_FLAG_FIELD(f16_runs),
    WGF_RANGE_FIELD(reserved, 0, 0),
    {0},
};

static const wgf_slot slots[] = {WGF_ATTENTION_SLOTS(true), {0}};

const wgf_variant *const wgf_attention_variants[] = {&wgf_attention_decode, &wgf_attention_matrix, &wgf_attention_tiled,
                                                     &wgf_attention_plain, NULL};

const wgf_op wgf_attention_op = {"attention", WGF_OP_ATTENTION,       sizeof(DESC),          wgf_attention_fields,
                                 slots,       wgf_attention_describe, wgf_attention_variants};
