// The checks and the tensors that append_kv and project_kv share.
#include "ops/append_kv/append_kv.h"

#include <inttypes.h>

#define DESC wgf_append_kv_desc
#define REQUIRE(field, wanted, reason) WGF_TRY(wgf_require(problem, #field, d->field, wanted, reason, error))

enum { BATCH = WGF_APPEND_KV_AXIS_BATCH, TOKENS = WGF_APPEND_KV_AXIS_TOKENS, KV_HEADS = WGF_APPEND_KV_AXIS_KV_HEADS };

wgf_stored wgf_append_kv_stored(const DESC *d, uint32_t slot) {
    bool is_value = slot == WGF_APPEND_KV_V;
    bool chooses = is_value ? d->with_v_scales_out : d->with_k_scales_out;
    uint32_t sequences = wgf_append_kv_pages(d).sequences;
    return (wgf_stored){
        .slot = slot,
        .scales_slot = (chooses ? WGF_APPEND_KV_K_SCALES_OUT : WGF_APPEND_KV_K_SCALES) + is_value,
        .dtype = is_value ? d->v_dtype : d->k_dtype,
        .format = is_value ? d->v_format : d->k_format,
        .layout = d->cache_layout,
        .scaling = is_value ? d->v_scaling : d->k_scaling,
        .scale_tokens = d->kv_scale_tokens,
        .sequences = sequences,
        .outer = d->paging ? d->pages : sequences,
        .tokens = d->paging ? d->page_size : d->keys,
        .heads = d->kv_heads,
        .channels = is_value ? d->value_dim : d->head_dim,
        .is_value = is_value,
    };
}

// ---- Checks

static wgf_status check_lengths(const wgf_problem *problem, DESC *d, wgf_error *error) {
    if (d->max_seqs) {
        REQUIRE(batch, 0, "with max_seqs");
        REQUIRE(tokens, 0, "with max_seqs");
    } else {
        d->batch = wgf_batch_size(d->batch);
        REQUIRE(max_tokens, 0, "without max_seqs");
    }
    if (d->paging) REQUIRE(keys, 0, "with paging");
    if (d->paging != WGF_PAGING_INDEX_LIST) REQUIRE(with_kv_lengths, 1, "without an index list");
    if (d->lengths_before) REQUIRE(with_kv_lengths, 1, "with lengths_before");
    return WGF_OK;
}

static wgf_status check_heads(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    if (!d->with_q) {
        REQUIRE(heads, 0, "without with_q");
        REQUIRE(q_at_first, 0, "without with_q");
    } else if (d->heads == 0 || d->heads % d->kv_heads != 0) {
        return wgf_invalid(problem, error,
                           "heads is %" PRIu32 ", but must be a positive multiple of kv_heads, %" PRIu32, d->heads,
                           d->kv_heads);
    }
    return WGF_OK;
}

static wgf_status check_rotation(const wgf_problem *problem, DESC *d, wgf_error *error) {
    if (!d->with_cos) {
        REQUIRE(table_rows, 0, "without with_cos");
        REQUIRE(rotary_dim, 0, "without with_cos");
        return wgf_require(problem, "pairing", d->pairing, 0, "without with_cos", error);
    }
    if (!d->table_rows) return wgf_invalid(problem, error, "%s is 0, but with_cos needs at least 1", "table_rows");
    return wgf_settle_rotary_dim(problem, &d->rotary_dim, d->head_dim, error);
}

// A new scale for older tokens would call for their values again, which the cache no longer has.
static wgf_status check_chosen_scales(const wgf_problem *problem, const wgf_stored *s, wgf_error *error) {
    const char *name = problem->op->slots[s->slot].name;
    if (!wgf_dtype_is_float8(s->dtype) && s->dtype != WGF_E2M1) {
        return wgf_invalid(problem, error, "%s is %s, but must be a float8 or e2m1 with %s_scales_out", name,
                           wgf_dtype_names[s->dtype], name);
    }
    if (s->scaling == WGF_SCALES_MX || (s->scaling == WGF_SCALES_PER_BLOCK && s->scale_tokens == 1)) return WGF_OK;
    return wgf_invalid(problem, error,
                       "%s_scaling is %s and kv_scale_tokens %" PRIu32
                       ", but %s_scales_out needs scales that no two tokens share: mx, or per_block with 1",
                       name, wgf_scales_names[s->scaling], s->scale_tokens, name);
}

// ---- Tensors

void wgf_append_kv_declare_tokens(wgf_problem *problem, uint32_t slot, uint32_t heads, uint32_t channels) {
    const DESC *d = problem->desc;
    const wgf_axis *axes = problem->axes;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, d->dtype, axes[BATCH].total, axes[TOKENS].total, heads, channels), BATCH,
               TOKENS, KV_HEADS);
}

static wgf_status declare_cache(wgf_problem *problem, const DESC *d, wgf_error *error) {
    // Only the GPU knows where sequences of variable length end.
    uint8_t sequences = d->max_seqs ? 0 : BATCH;
    wgf_stored_axes axes = {sequences, d->paging ? WGF_APPEND_KV_AXIS_PAGES : sequences, 0, KV_HEADS};
    wgf_problem_axis(problem, WGF_APPEND_KV_AXIS_PAGES, d->pages);
    wgf_pages pages = wgf_append_kv_pages(d);
    WGF_TRY(wgf_declare_pages(problem, &pages, sequences, error));
    if (d->k_scaling != WGF_SCALES_PER_BLOCK && d->v_scaling != WGF_SCALES_PER_BLOCK)
        REQUIRE(kv_scale_tokens, 0, "unless k_scaling or v_scaling is per_block");
    for (uint32_t slot = WGF_APPEND_KV_K; slot <= WGF_APPEND_KV_V; slot++) {
        wgf_stored stored = wgf_append_kv_stored(d, slot);
        WGF_TRY(wgf_declare_stored(problem, &stored, axes, error));
        if (wgf_append_kv_chooses_scales(&stored)) WGF_TRY(check_chosen_scales(problem, &stored, error));
        wgf_declare_scales(problem, &stored, axes);
    }
    return WGF_OK;
}

wgf_status wgf_append_kv_describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->value_dim) d->value_dim = d->head_dim;
    if (!d->cos_dtype) d->cos_dtype = d->dtype;
    if (!d->k_dtype) d->k_dtype = d->k_format ? WGF_U8 : d->dtype;
    if (!d->v_dtype) d->v_dtype = d->v_format ? WGF_U8 : d->dtype;
    WGF_TRY(check_lengths(problem, d, error));
    WGF_TRY(check_heads(problem, d, error));
    WGF_TRY(check_rotation(problem, d, error));

    wgf_problem_axis(problem, BATCH, d->max_seqs ? 1 : d->batch);
    wgf_problem_axis(problem, TOKENS, d->max_seqs ? d->max_tokens : d->tokens);
    wgf_problem_axis(problem, KV_HEADS, d->kv_heads);
    if (d->with_q) wgf_append_kv_declare_tokens(problem, WGF_APPEND_KV_Q_OUT, d->heads, d->head_dim);
    for (uint32_t slot = WGF_APPEND_KV_COS; d->with_cos && slot <= WGF_APPEND_KV_SIN; slot++)
        WGF_DECLARE(problem, slot, d->cos_dtype, d->table_rows, d->rotary_dim / 2);
    if (d->max_seqs) WGF_DECLARE(problem, WGF_APPEND_KV_SEQ_STARTS, WGF_I32, d->max_seqs + 1);
    return declare_cache(problem, d, error);
}
