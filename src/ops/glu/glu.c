#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/glu.h>

#define DESC wgf_glu_desc

static const char *const kind_names[] = {"reglu", "geglu", "swiglu", "swiglu_oai", "geglu_erf", "geglu_quick", NULL};

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_ENUM_FIELD(kind, kind_names, 0, WGF_GLU_GEGLU_QUICK),
    WGF_ELEMENTWISE_FIELDS,
    WGF_FLAG_FIELD(with_gate),
    WGF_FLAG_FIELD(swapped),
    WGF_NONZERO_FLOAT_FIELD(alpha),
    WGF_NONZERO_FLOAT_FIELD(limit),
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

static wgf_status check_options(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    if (d->swapped && d->with_gate) return wgf_invalid(problem, error, "swapped is %d, but must be 0 with a gate", 1);
    if (d->limit < 0) return wgf_invalid(problem, error, "limit is %g, but must not be negative", d->limit);
    if (d->kind == WGF_GLU_SWIGLU_OAI || (d->alpha == 0 && d->limit == 0)) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %g, but must be 0 for %s", d->alpha != 0 ? "alpha" : "limit",
                       d->alpha != 0 ? d->alpha : d->limit, kind_names[d->kind]);
}

// Kernels see the halves of each row as two tensors.
static void declare_halves(wgf_problem *problem, const DESC *d) {
    uint64_t half = d->columns;
    wgf_tensor whole = *WGF_DECLARE(problem, WGF_GLU_X, d->dtype, wgf_batch_size(d->batch), wgf_batch_size(d->planes),
                                    d->rows, 2 * half);
    problem->tensors[WGF_GLU_X] = wgf_tensor_slice(whole, WGF_COLUMN_AXIS, d->swapped ? half : 0, half);
    problem->tensors[WGF_GLU_GATE] = wgf_tensor_slice(whole, WGF_COLUMN_AXIS, d->swapped ? 0 : half, half);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    WGF_TRY(check_options(problem, d, error));
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->kind == WGF_GLU_SWIGLU_OAI && d->alpha == 0) d->alpha = 1.702F;
    if (d->kind == WGF_GLU_SWIGLU_OAI && d->limit == 0) d->limit = 7;
    if (d->with_gate) {
        WGF_DECLARE(problem, WGF_GLU_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
        WGF_DECLARE(problem, WGF_GLU_GATE, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    } else {
        declare_halves(problem, d);
    }
    WGF_DECLARE(problem, WGF_GLU_OUT, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_elementwise_launch(launches, "ops/glu/plain.wgsl.jinja", job->problem);
    wgf_launch_name(launch, "kind", kind_names[d->kind]);
    wgf_launch_f32(launch, "alpha", d->alpha);
    wgf_launch_f32(launch, "limit", d->limit);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_glu_op = {"glu", WGF_OP_GLU, sizeof(DESC), fields, slots, describe, variants};
