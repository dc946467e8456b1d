#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/binary.h>

#define DESC wgf_binary_desc

// clang-format off
static const char *const kind_names[] = {
    "add", "sub", "mul", "div", "squared_difference", "max", "min", "atan2", "floor_div", "mod", "pow",
    "equal", "not_equal", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_or",
    "prelu", "elu_der", NULL,
};
// clang-format on

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(b_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_ENUM_FIELD(kind, kind_names, 0, WGF_BINARY_ELU_DER),
    WGF_ELEMENTWISE_FIELDS,
    WGF_FLAG_FIELD(with_scalar),
    WGF_FLOAT_FIELD(scalar),
    WGF_STRIDES_FIELD(a_strides),
    WGF_STRIDES_FIELD(b_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_BINARY_A] = {"a", .in_place = 1 << WGF_BINARY_OUT},
    [WGF_BINARY_B] = {"b", .in_place = 1 << WGF_BINARY_OUT},
    [WGF_BINARY_OUT] = {"out", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->b_dtype) d->b_dtype = d->dtype;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->scalar != 0 && !d->with_scalar) {
        return wgf_invalid(problem, error, "scalar is %g, but must be 0 without with_scalar", d->scalar);
    }
    WGF_DECLARE(problem, WGF_BINARY_A, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    if (!d->with_scalar) WGF_DECLARE(problem, WGF_BINARY_B, d->b_dtype, WGF_ELEMENTWISE_SHAPE(d));
    WGF_DECLARE(problem, WGF_BINARY_OUT, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_elementwise_launch(launches, "ops/binary/plain.wgsl.jinja", job->problem);
    wgf_launch_name(launch, "kind", kind_names[d->kind]);
    wgf_launch_f32(launch, "scalar", d->scalar);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_binary_op = {"binary", WGF_OP_BINARY, sizeof(DESC), fields, slots, describe, variants};
