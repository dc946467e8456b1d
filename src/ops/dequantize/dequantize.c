#include "kernel/simple.h"
#include "ops/linear/linear.h"

enum { UNITS = WGF_THREADS + 1, UNIT_BYTES = 16 };

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    wgf_linear_desc *d = problem->desc;
    if (!d->scale_dtype) d->scale_dtype = WGF_F32;
    if (!d->out_dtype) d->out_dtype = d->scale_dtype;
    if (wgf_dtype_is_float(d->dtype)) {
        return wgf_linear_refuse_dtype(problem, "dtype", d->dtype, "an integer, a float8 or e2m1", error);
    }
    if (!wgf_dtype_is_float(d->scale_dtype) && d->scale_dtype != WGF_E8M0) {
        return wgf_linear_refuse_dtype(problem, "scale_dtype", d->scale_dtype, "f32, f16, bf16 or e8m0", error);
    }
    if (!wgf_dtype_is_float(d->out_dtype)) {
        return wgf_linear_refuse_dtype(problem, "out_dtype", d->out_dtype, "f32, f16 or bf16", error);
    }
    if (d->precision || d->unsaturated) {
        return wgf_invalid(problem, error, "%s is set, but only quantize has a use for it",
                           d->precision ? "precision" : "unsaturated");
    }
    return wgf_linear_describe(problem, error);
}

static const wgf_knob knobs[] = {[WGF_THREADS] = {"threads", {64, 128, 256}}, [UNITS] = {"units", {1, 2, 4, 8}}, {0}};

static void choose_knobs(wgf_job *job) {
    const wgf_linear_desc *d = job->problem->desc;
    wgf_simple_choose_knobs(job);
    job->knobs[UNITS] = d->out_dtype == WGF_F32 ? 1 : 2;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_linear_desc *d = job->problem->desc;
    uint32_t lanes = UNIT_BYTES / wgf_dtype_bytes(d->out_dtype);
    wgf_launch *bulk = wgf_linear_launch_units(launches, "ops/dequantize/units.wgsl.jinja", lanes, job->knobs[UNITS]);
    if (bulk) wgf_linear_flatten(bulk, job->problem, WGF_LINEAR_OUT, WGF_U8, UNIT_BYTES);
    wgf_linear_launch_elements(launches, "ops/dequantize/elements.wgsl.jinja");
}

static const wgf_variant flat = {
    .name = "flat",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = wgf_simple_refuse,
    .build = build,
};
static const wgf_variant *const variants[] = {&flat, NULL};

const wgf_op wgf_dequantize_op = {
    "dequantize", WGF_OP_DEQUANTIZE, sizeof(wgf_linear_desc), wgf_linear_fields, wgf_linear_slots, describe, variants};
