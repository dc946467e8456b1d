#include "base/sizes.h"
#include "kernel/simple.h"
#include "ops/linear/linear.h"

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    wgf_linear_desc *d = problem->desc;
    if (!d->scale_dtype) d->scale_dtype = WGF_F32;
    if (!d->out_dtype) d->out_dtype = WGF_U8;
    if (!d->precision) d->precision = wgf_dtype_is_float(d->scale_dtype) ? d->scale_dtype : WGF_F32;
    if (d->dtype > WGF_I32) return wgf_linear_refuse_dtype(problem, "dtype", d->dtype, "f32, f16, bf16 or i32", error);
    if (d->scale_dtype > WGF_I32 && d->scale_dtype != WGF_E8M0) {
        return wgf_linear_refuse_dtype(problem, "scale_dtype", d->scale_dtype, "f32, f16, bf16, i32 or e8m0", error);
    }
    if (d->out_dtype <= WGF_I32) {
        return wgf_linear_refuse_dtype(problem, "out_dtype", d->out_dtype,
                                       "an integer of up to 16 bits, a float8 or e2m1", error);
    }
    return wgf_linear_describe(problem, error);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_linear_desc *d = job->problem->desc;
    uint32_t lanes = (uint32_t)wgf_max(WGF_RUN, 32 / wgf_dtype_bits(d->out_dtype)); // whole runs in, whole words out
    wgf_launch *bulk = wgf_linear_launch_units(launches, "ops/quantize/units.wgsl.jinja", lanes, 1);
    if (bulk) wgf_linear_flatten(bulk, job->problem, WGF_LINEAR_X, d->dtype, WGF_RUN * wgf_dtype_bytes(d->dtype));
    wgf_linear_launch_elements(launches, "ops/quantize/elements.wgsl.jinja");
}

static const wgf_variant flat = WGF_SIMPLE_VARIANT("flat", build);
static const wgf_variant *const variants[] = {&flat, NULL};

const wgf_op wgf_quantize_op = {
    "quantize", WGF_OP_QUANTIZE, sizeof(wgf_linear_desc), wgf_linear_fields, wgf_linear_slots, describe, variants};
