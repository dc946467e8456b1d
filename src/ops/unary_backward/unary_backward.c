#include "ops/activations.h"
#include "ops/glu/glu.h"

#include <wgflash/ops/unary_backward.h>

#define DESC wgf_unary_backward_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(d_out_dtype),
    WGF_ENUM_FIELD(activation, activation_names, WGF_ACTIVATION_RELU, WGF_ACTIVATION_RELU_SQUARED),
    WGF_ELEMENTWISE_FIELDS,
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_x_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_UNARY_BACKWARD_X] = {"x", .in_place = 1 << WGF_UNARY_BACKWARD_D_X},
    [WGF_UNARY_BACKWARD_D_OUT] = {"d_out", .in_place = 1 << WGF_UNARY_BACKWARD_D_X},
    [WGF_UNARY_BACKWARD_D_X] = {"d_x", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    if (!d->d_out_dtype) d->d_out_dtype = d->dtype;
    WGF_DECLARE(problem, WGF_UNARY_BACKWARD_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    WGF_DECLARE(problem, WGF_UNARY_BACKWARD_D_OUT, d->d_out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    WGF_DECLARE(problem, WGF_UNARY_BACKWARD_D_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    static const uint32_t kinds[] = {
        [WGF_ACTIVATION_RELU] = WGF_GLU_REGLU,         [WGF_ACTIVATION_GELU] = WGF_GLU_GEGLU_ERF,
        [WGF_ACTIVATION_GELU_TANH] = WGF_GLU_GEGLU,    [WGF_ACTIVATION_SILU] = WGF_GLU_SWIGLU,
        [WGF_ACTIVATION_RELU_SQUARED] = WGF_GLU_REGLU,
    };
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_elementwise_launch(launches, "ops/unary_backward/plain.wgsl.jinja", job->problem);
    launch->operands[WGF_UNARY_BACKWARD_D_X].name = "out"; // as walk.wgsl.jinja knows it
    wgf_launch_gates(launch, kinds[d->activation], 0, 0);
    wgf_launch_flag(launch, "squared", d->activation == WGF_ACTIVATION_RELU_SQUARED);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_unary_backward_op = {"unary_backward", WGF_OP_UNARY_BACKWARD, sizeof(DESC), fields, slots, describe,
                                      variants};
