// The backward pass's slots, checks and variants.
#include "ops/attention_backward/backward.h"

#define REQUIRE(field, wanted, reason) WGF_TRY(wgf_require(problem, #field, d->field, wanted, reason, error))

static const wgf_slot slots[] = {
    WGF_ATTENTION_SLOTS(false),
    [WGF_ATTENTION_D_OUT] = {.name = "d_out"},
    [WGF_ATTENTION_D_Q] = {"d_q", .output = true},
    [WGF_ATTENTION_D_K] = {"d_k", .output = true},
    [WGF_ATTENTION_D_V] = {"d_v", .output = true},
    [WGF_ATTENTION_D_BIAS] = {"d_bias", .output = true},
    [WGF_ATTENTION_D_SINKS] = {"d_sinks", .output = true, .by_elements = true},
    {0},
};

static wgf_status check_options(const wgf_problem *problem, const wgf_attention_desc *d, wgf_error *error) {
    const char *here = "in the backward pass";
    REQUIRE(paging, 0, here);
    REQUIRE(q_scaling, 0, here);
    REQUIRE(k_scaling, 0, here);
    REQUIRE(v_scaling, 0, here);
    if (!d->with_bias) REQUIRE(with_d_bias, 0, "without with_bias");
    if (!d->with_sinks) REQUIRE(with_d_sinks, 0, "without with_sinks");
    if (d->out_scale != 1) return wgf_invalid(problem, error, "out_scale is %g, but must be 1 %s", d->out_scale, here);
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_OUT; slot++) {
        uint32_t dtype = wgf_attention_stored(d, slot).dtype;
        if (wgf_dtype_is_float(dtype)) continue;
        return wgf_invalid(problem, error, "%s is %s, but must be f32, f16 or bf16", slots[slot].name,
                           wgf_dtype_names[dtype]);
    }
    return WGF_OK;
}

// A key's gradients are sums over all the queries.
static void keep_queries_together(wgf_problem *problem) {
    for (wgf_tensor *tensor = problem->tensors; tensor < problem->tensors + WGF_MAX_SLOTS; tensor++) {
        for (uint8_t *axis = tensor->follows; axis < tensor->follows + WGF_MAX_RANK; axis++) {
            if (*axis == WGF_ATTENTION_AXIS_QUERIES) *axis = 0;
        }
    }
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    wgf_attention_desc *d = problem->desc;
    d->with_lse = 1;
    d->with_dropout_bytes = 0;
    WGF_TRY(wgf_attention_describe(problem, error));
    WGF_TRY(check_options(problem, d, error));
    WGF_TRY(wgf_attention_declare_tokens(problem, WGF_ATTENTION_D_Q, WGF_ATTENTION_D_OUT, error));
    if (d->with_d_bias) wgf_attention_declare_scores(problem, WGF_ATTENTION_D_BIAS, d->bias_dtype);
    if (d->with_d_sinks)
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_ATTENTION_D_SINKS, WGF_F32, d->heads), WGF_ATTENTION_AXIS_KV_HEADS);
    keep_queries_together(problem);
    return WGF_OK;
}

static const wgf_variant *const variants[] = {&wgf_attention_backward_matrix, &wgf_attention_backward_tiled,
                                              &wgf_attention_backward_plain, NULL};

const wgf_op wgf_attention_backward_op = {"attention_backward",
                                          WGF_OP_ATTENTION_BACKWARD,
                                          sizeof(wgf_attention_desc),
                                          wgf_attention_fields,
                                          slots,
                                          describe,
                                          variants};
