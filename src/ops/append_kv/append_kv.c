#include "ops/append_kv/append_kv.h"

#define DESC wgf_append_kv_desc

static const wgf_field fields[] = {
    WGF_APPEND_KV_FIELDS,
    WGF_FLAG_FIELD(with_q),
    WGF_STRIDES_FIELD(new_k_strides),
    WGF_STRIDES_FIELD(new_v_strides),
    WGF_STRIDES_FIELD(q_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_APPEND_KV_NEW_K] = {.name = "new_k"},
    [WGF_APPEND_KV_NEW_V] = {.name = "new_v"},
    [WGF_APPEND_KV_Q] = {"q", .in_place = 1 << WGF_APPEND_KV_Q_OUT},
    WGF_APPEND_KV_SLOTS,
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (d->width || d->weights_format || d->with_bias || d->with_gain)
        return wgf_invalid(problem, error, "%s are for project_kv", "width, weights_format, with_bias and with_gain");
    if (!d->with_cos) WGF_TRY(wgf_require(problem, "with_q", d->with_q, 0, "without with_cos", error));
    WGF_TRY(wgf_append_kv_describe(problem, error));
    wgf_append_kv_declare_tokens(problem, WGF_APPEND_KV_NEW_K, d->kv_heads, d->head_dim);
    wgf_append_kv_declare_tokens(problem, WGF_APPEND_KV_NEW_V, d->kv_heads, d->value_dim);
    if (d->with_q) wgf_append_kv_declare_tokens(problem, WGF_APPEND_KV_Q, d->heads, d->head_dim);
    return WGF_OK;
}

static const wgf_variant *const variants[] = {&wgf_append_kv_plain, NULL};

const wgf_op wgf_append_kv_op = {"append_kv", WGF_OP_APPEND_KV, sizeof(DESC), fields, slots, describe, variants};
