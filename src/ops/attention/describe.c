// Attention's defaults, its checks and its tensors.
#include "kernel/dropout.h"
#include "ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>

#define DESC wgf_attention_desc
#define REQUIRE(field, wanted, reason) WGF_TRY(wgf_require(problem, #field, d->field, wanted, reason, error))

enum { BATCH = WGF_ATTENTION_AXIS_BATCH, KV_HEADS = WGF_ATTENTION_AXIS_KV_HEADS, QUERIES = WGF_ATTENTION_AXIS_QUERIES };

// ---- Reading a desc

wgf_stored wgf_attention_stored(const DESC *d, uint32_t slot) {
    wgf_stored s = {
        .slot = slot,
        .scales_slot = WGF_ATTENTION_Q_SCALES + (slot == WGF_ATTENTION_OUT ? 0 : slot),
        .layout = d->layout == WGF_LAYOUT_HEADS_FIRST ? WGF_CACHE_HEADS_FIRST : WGF_CACHE_TOKENS_FIRST,
        .sequences = wgf_attention_sequences(d),
        .outer = d->max_seqs ? 1 : d->batch,
        .channels = slot <= WGF_ATTENTION_K ? d->head_dim : d->value_dim,
        .is_value = slot == WGF_ATTENTION_V,
    };
    if (slot == WGF_ATTENTION_Q || slot == WGF_ATTENTION_OUT) {
        s.dtype = slot == WGF_ATTENTION_Q ? d->dtype : d->out_dtype;
        s.scaling = slot == WGF_ATTENTION_Q ? d->q_scaling : WGF_SCALES_NONE;
        s.scale_tokens = d->q_scale_tokens;
        s.tokens = d->max_seqs ? d->max_tokens : d->queries;
        s.heads = d->heads;
        return s;
    }
    s.dtype = s.is_value ? d->v_dtype : d->k_dtype;
    s.format = s.is_value ? d->v_format : d->k_format;
    s.scaling = s.is_value ? d->v_scaling : d->k_scaling;
    s.scale_tokens = d->kv_scale_tokens;
    s.tokens = d->max_seqs ? d->max_kv_tokens : d->keys;
    s.heads = d->kv_heads;
    if (d->paging) {
        s.layout = d->cache_layout;
        s.outer = d->pages;
        s.tokens = d->page_size;
    }
    return s;
}

wgf_attention_reach wgf_attention_reach_of(const DESC *d) {
    bool is_causal = d->mask == WGF_MASK_CAUSAL || d->mask == WGF_MASK_CAUSAL_TOP_LEFT;
    uint32_t right = d->with_window ? d->window_right : WGF_UNBOUNDED;
    return (wgf_attention_reach){d->with_window ? d->window_left : WGF_UNBOUNDED, is_causal ? 0 : right,
                                 d->mask <= WGF_MASK_CAUSAL};
}

uint64_t wgf_attention_most_keys(const DESC *d) {
    wgf_attention_reach reach = wgf_attention_reach_of(d);
    uint64_t keys = wgf_attention_stored(d, WGF_ATTENTION_K).tokens * (uint64_t)(d->paging ? d->max_pages : 1);
    return wgf_min(keys, (uint64_t)d->kept_keys + reach.left + 1 + reach.right);
}

uint32_t wgf_attention_widest_dtype(const DESC *d) {
    const uint32_t dtypes[] = {d->dtype, d->k_dtype, d->v_dtype, d->with_qkv_bias ? d->qkv_bias_dtype : WGF_F16};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        if (dtypes[i] == WGF_F32 || dtypes[i] == WGF_BF16) return dtypes[i];
    }
    return WGF_F16;
}

// ---- Checks

static void fill_defaults(DESC *d) {
    uint32_t wide = wgf_dtype_is_float(d->dtype) ? d->dtype : WGF_F32;
    if (!d->kv_heads) d->kv_heads = d->heads;
    if (!d->value_dim) d->value_dim = d->head_dim;
    if (d->scale == 0) d->scale = (float)(1 / sqrt(d->head_dim));
    if (d->out_scale == 0) d->out_scale = 1;
    if (!d->k_dtype) d->k_dtype = d->k_format ? WGF_U8 : d->dtype;
    if (!d->v_dtype) d->v_dtype = d->v_format ? WGF_U8 : d->dtype;
    if (!d->out_dtype) d->out_dtype = d->dtype == WGF_E2M1 ? WGF_F32 : d->dtype;
    if (!d->bias_dtype) d->bias_dtype = wide;
    if (!d->qkv_bias_dtype) d->qkv_bias_dtype = wide;
}

static wgf_status check_lengths(const wgf_problem *problem, DESC *d, wgf_error *error) {
    if (!d->with_kv_lengths) REQUIRE(new_keys, 0, "without kv_lengths");
    if (d->paging) {
        REQUIRE(with_kv_starts, 0, "with paging");
        REQUIRE(max_kv_tokens, 0, "with paging");
    }
    if (d->max_seqs == 0) {
        d->batch = wgf_batch_size(d->batch);
        REQUIRE(max_tokens, 0, "without max_seqs");
        REQUIRE(with_kv_starts, 0, "without max_seqs");
        REQUIRE(max_kv_tokens, 0, "without max_seqs");
    } else {
        REQUIRE(batch, 0, "with max_seqs");
    }
    if (d->max_seqs && !d->with_kv_starts && !d->paging) {
        if (!d->max_kv_tokens) d->max_kv_tokens = d->max_tokens;
        REQUIRE(max_kv_tokens, d->max_tokens, "(max_tokens) without kv_starts");
    }
    bool has_scores = wgf_attention_stored(d, WGF_ATTENTION_Q).tokens > 0 && wgf_attention_most_keys(d) > 0;
    const char *sized = d->with_bias            ? "bias"
                        : d->with_visible       ? "visible"
                        : d->with_dropout_bytes ? "dropout_bytes"
                                                : NULL;
    if (sized && has_scores && (d->queries == 0 || d->keys == 0)) {
        return wgf_invalid(problem, error,
                           "queries is %" PRIu32 " and keys %" PRIu32 ", but they must give the size of %s", d->queries,
                           d->keys, sized);
    }
    return WGF_OK;
}

static wgf_status check_options(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    if (d->heads % d->kv_heads != 0) {
        return wgf_invalid(problem, error, "kv_heads is %" PRIu32 ", which does not divide heads, %" PRIu32,
                           d->kv_heads, d->heads);
    }
    if (!d->with_window) {
        REQUIRE(window_left, 0, "without with_window");
        REQUIRE(window_right, 0, "without with_window");
        REQUIRE(kept_keys, 0, "without with_window");
    }
    if (d->soft_cap < 0 || d->soft_cap > 1e30F) {
        return wgf_invalid(problem, error, "soft_cap is %g, but must be from 0 to 1e30", d->soft_cap);
    }
    WGF_TRY(wgf_dropout_check(problem, "dropout", d->dropout, error));
    if (d->dropout == 0) REQUIRE(with_dropout_bytes, 0, "without dropout");
    if (!wgf_dtype_is_float(d->out_dtype) && !wgf_dtype_is_float8(d->out_dtype)) {
        return wgf_invalid(problem, error, "out_dtype is %s, but must be f32, f16, bf16 or a float8",
                           wgf_dtype_names[d->out_dtype]);
    }
    if (d->q_scaling != WGF_SCALES_PER_BLOCK) REQUIRE(q_scale_tokens, 0, "unless q_scaling is per_block");
    if (d->k_scaling != WGF_SCALES_PER_BLOCK && d->v_scaling != WGF_SCALES_PER_BLOCK)
        REQUIRE(kv_scale_tokens, 0, "unless k_scaling or v_scaling is per_block");
    return WGF_OK;
}

static wgf_status check_packed(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    if (d->layout == WGF_LAYOUT_PACKED_QKV) REQUIRE(value_dim, d->head_dim, "(head_dim) in layout packed_qkv");
    if (d->layout == WGF_LAYOUT_PACKED_HEADS) REQUIRE(kv_heads, d->heads, "(heads) in layout packed_heads");
    REQUIRE(paging, 0, "in a packed layout");
    if (d->max_seqs == 0) REQUIRE(keys, d->queries, "(queries) in a packed layout");
    REQUIRE(max_kv_tokens, d->max_tokens, "(max_tokens) in a packed layout");
    REQUIRE(k_dtype, d->dtype, "(dtype) in a packed layout");
    REQUIRE(v_dtype, d->dtype, "(dtype) in a packed layout");
    REQUIRE(k_format, 0, "in a packed layout");
    REQUIRE(v_format, 0, "in a packed layout");
    if (d->dtype != WGF_E2M1) return WGF_OK;
    return wgf_invalid(problem, error, "dtype is %s, which no packed layout can hold", wgf_dtype_names[d->dtype]);
}

// ---- Tensors

// Only the GPU knows where sequences of variable length end, or which pages they use, so those cannot be cut apart.
static wgf_stored_axes axes_of(const DESC *d, uint32_t slot) {
    bool is_key = slot == WGF_ATTENTION_K || slot == WGF_ATTENTION_V;
    uint8_t outer = d->max_seqs || (is_key && d->paging) ? 0 : BATCH;
    return (wgf_stored_axes){BATCH, outer, d->max_seqs || is_key ? 0 : QUERIES, KV_HEADS};
}

// Declares `first` as all three, and makes the kernels' three tensors consecutive slices of it.
static wgf_status declare_packed(wgf_problem *problem, const DESC *d, uint32_t first, wgf_error *error) {
    WGF_TRY(check_packed(problem, d, error));
    bool by_heads = d->layout == WGF_LAYOUT_PACKED_QKV;
    wgf_stored all = wgf_attention_stored(d, WGF_ATTENTION_Q);
    all.slot = first;
    if (by_heads) all.heads += 2 * d->kv_heads;
    if (!by_heads) all.channels += d->head_dim + d->value_dim;
    WGF_TRY(wgf_declare_stored(problem, &all, (wgf_stored_axes){0}, error));
    wgf_tensor packed = problem->tensors[first];
    for (uint32_t slot = WGF_ATTENTION_Q, start = 0; slot <= WGF_ATTENTION_V; slot++) {
        wgf_stored part = wgf_attention_stored(d, slot);
        wgf_stored_axes axes = axes_of(d, slot);
        uint32_t count = by_heads ? part.heads : part.channels;
        problem->tensors[first + slot] = wgf_tensor_slice(packed, by_heads ? 2 : 3, start, count);
        WGF_FOLLOW(&problem->tensors[first + slot], axes.outer, axes.tokens, axes.heads);
        start += count;
    }
    return WGF_OK;
}

wgf_status wgf_attention_declare_tokens(wgf_problem *problem, uint32_t first, uint32_t out, wgf_error *error) {
    const DESC *d = problem->desc;
    bool is_packed = d->layout >= WGF_LAYOUT_PACKED_QKV;
    if (is_packed) WGF_TRY(declare_packed(problem, d, first, error));
    for (uint32_t like = is_packed ? WGF_ATTENTION_OUT : WGF_ATTENTION_Q; like <= WGF_ATTENTION_OUT; like++) {
        wgf_stored stored = wgf_attention_stored(d, like);
        stored.slot = like == WGF_ATTENTION_OUT ? out : first + like;
        WGF_TRY(wgf_declare_stored(problem, &stored, axes_of(d, like), error));
    }
    return WGF_OK;
}

void wgf_attention_declare_scores(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const DESC *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, wgf_attention_sequences(d), d->heads, d->queries, d->keys), BATCH,
               KV_HEADS, axes_of(d, WGF_ATTENTION_Q).tokens);
}

static void declare_options(wgf_problem *problem, const DESC *d) {
    wgf_stored q = wgf_attention_stored(d, WGF_ATTENTION_Q);
    wgf_stored_axes axes = axes_of(d, WGF_ATTENTION_Q);
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++) {
        wgf_stored stored = wgf_attention_stored(d, slot);
        wgf_declare_scales(problem, &stored, axes_of(d, slot));
    }
    if (d->max_seqs) WGF_DECLARE(problem, WGF_ATTENTION_SEQ_STARTS, WGF_I32, d->max_seqs + 1);
    if (d->with_kv_starts) WGF_DECLARE(problem, WGF_ATTENTION_KV_STARTS, WGF_I32, d->max_seqs + 1);
    if (d->with_q_lengths) WGF_FOLLOW(WGF_DECLARE(problem, WGF_ATTENTION_Q_LENGTHS, WGF_I32, q.sequences), BATCH);
    if (d->with_qkv_bias) {
        WGF_DECLARE(problem, WGF_ATTENTION_QKV_BIAS, d->qkv_bias_dtype,
                    (uint64_t)d->heads * d->head_dim + (uint64_t)d->kv_heads * (d->head_dim + d->value_dim));
    }
    if (d->with_bias) wgf_attention_declare_scores(problem, WGF_ATTENTION_BIAS, d->bias_dtype);
    if (d->with_visible) wgf_attention_declare_scores(problem, WGF_ATTENTION_VISIBLE, WGF_U8);
    if (d->with_dropout_bytes) wgf_attention_declare_scores(problem, WGF_ATTENTION_DROPOUT_BYTES, WGF_U8);
    if (d->dropout > 0) WGF_DECLARE(problem, WGF_ATTENTION_RANDOM, WGF_I32, 4);
    if (d->with_slopes)
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_ATTENTION_SLOPES, WGF_F32, q.sequences, d->heads), BATCH, KV_HEADS);
    if (d->with_sinks) WGF_FOLLOW(WGF_DECLARE(problem, WGF_ATTENTION_SINKS, WGF_F32, d->heads), KV_HEADS);
    if (d->with_lse) {
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_ATTENTION_LSE, WGF_F32, q.outer, d->heads, q.tokens), axes.outer, KV_HEADS,
                   axes.tokens);
    }
}

wgf_status wgf_attention_describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    fill_defaults(d);
    WGF_TRY(check_lengths(problem, d, error));
    WGF_TRY(check_options(problem, d, error));
    wgf_pages pages = wgf_attention_pages(d);
    wgf_problem_axis(problem, BATCH, pages.sequences);
    wgf_problem_axis(problem, KV_HEADS, d->kv_heads);
    wgf_problem_axis(problem, QUERIES, wgf_attention_stored(d, WGF_ATTENTION_Q).tokens);
    if (d->dropout > 0) problem->axes[QUERIES].grain = WGF_DROPOUT_BAND;
    WGF_TRY(wgf_declare_pages(problem, &pages, BATCH, error));
    WGF_TRY(wgf_attention_declare_tokens(problem, WGF_ATTENTION_Q, WGF_ATTENTION_OUT, error));
    declare_options(problem, d);
    return WGF_OK;
}
