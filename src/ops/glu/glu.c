#include "ops/glu/glu.h"

#define DESC wgf_glu_desc

const char *const wgf_glu_kind_names[] = {"reglu", "geglu", "swiglu", "swiglu_oai", "geglu_erf", "geglu_quick", NULL};

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_GLU_FIELDS,
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(gate_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_GLU_X] = {"x", .in_place = 1 << WGF_GLU_OUT},
    [WGF_GLU_OUT] = {"out", .output = true},
    [WGF_GLU_GATE] = {"gate", .in_place = 1 << WGF_GLU_OUT},
    {0},
};

wgf_status wgf_glu_settle(const wgf_problem *problem, wgf_glu_options options, wgf_error *error) {
    float alpha = *options.alpha, limit = *options.limit;
    if (options.swapped && options.with_gate)
        return wgf_invalid(problem, error, "swapped is %d, but must be 0 with a gate", 1);
    if (limit < 0) return wgf_invalid(problem, error, "limit is %g, but must not be negative", limit);
    if (options.kind == WGF_GLU_SWIGLU_OAI) {
        if (alpha == 0) *options.alpha = 1.702F;
        if (limit == 0) *options.limit = 7;
        return WGF_OK;
    }
    if (alpha == 0 && limit == 0) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %g, but must be 0 for %s", alpha != 0 ? "alpha" : "limit",
                       alpha != 0 ? alpha : limit, wgf_glu_kind_names[options.kind]);
}

void wgf_glu_declare_pair(wgf_problem *problem, wgf_glu_options options, uint32_t a, uint32_t g, uint32_t dtype) {
    uint64_t half = options.shape[WGF_COLUMN_AXIS];
    if (options.with_gate) {
        wgf_problem_declare(problem, a, dtype, options.shape, WGF_MAX_RANK);
        wgf_problem_declare(problem, g, dtype, options.shape, WGF_MAX_RANK);
        return;
    }
    options.shape[WGF_COLUMN_AXIS] = 2 * half;
    wgf_tensor whole = *wgf_problem_declare(problem, a, dtype, options.shape, WGF_MAX_RANK);
    problem->tensors[a] = wgf_tensor_slice(whole, WGF_COLUMN_AXIS, options.swapped ? half : 0, half);
    problem->tensors[g] = wgf_tensor_slice(whole, WGF_COLUMN_AXIS, options.swapped ? 0 : half, half);
}

void wgf_launch_gates(wgf_launch *launch, uint32_t kind, float alpha, float limit) {
    wgf_launch_name(launch, "kind", wgf_glu_kind_names[kind]);
    wgf_launch_f32(launch, "alpha", alpha);
    wgf_launch_f32(launch, "limit", limit);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    WGF_TRY(wgf_glu_settle(problem, WGF_GLU_OPTIONS(d), error));
    if (!d->out_dtype) d->out_dtype = d->dtype;
    wgf_glu_declare_pair(problem, WGF_GLU_OPTIONS(d), WGF_GLU_X, WGF_GLU_GATE, d->dtype);
    WGF_DECLARE(problem, WGF_GLU_OUT, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_elementwise_launch(launches, "ops/glu/plain.wgsl.jinja", job->problem);
    wgf_launch_gates(launch, d->kind, d->alpha, d->limit);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_glu_op = {"glu", WGF_OP_GLU, sizeof(DESC), fields, slots, describe, variants};
