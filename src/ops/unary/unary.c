#include "ops/activations.h"
#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/unary.h>

#define DESC wgf_unary_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_ENUM_FIELD(activation, activation_names, WGF_ACTIVATION_RELU, WGF_ACTIVATION_RELU_SQUARED),
    WGF_ELEMENTWISE_FIELDS,
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    WGF_DECLARE(problem, WGF_UNARY_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    WGF_DECLARE(problem, WGF_UNARY_OUT, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_elementwise_launch(launches, "ops/unary/plain.wgsl.jinja", job->problem);
    wgf_launch_name(launch, "activation", activation_names[d->activation]);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_unary_op = {"unary", WGF_OP_UNARY, sizeof(DESC), fields, wgf_x_and_out, describe, variants};
