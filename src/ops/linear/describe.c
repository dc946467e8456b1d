#include "ops/linear/linear.h"

#include "base/sizes.h"

#include <inttypes.h>

#define DESC wgf_linear_desc

static const char *const scaling_names[] = {"per_tensor", "per_axis", "blocked", NULL};

const wgf_field wgf_linear_fields[] = {
    WGF_ENUM_FIELD(dtype, wgf_dtype_names, WGF_F32, WGF_E2M1),
    WGF_ENUM_FIELD(scale_dtype, wgf_dtype_names, 0, WGF_E8M0),
    WGF_ENUM_FIELD(out_dtype, wgf_dtype_names, 0, WGF_E2M1),
    WGF_BATCH_FIELD(outer),
    WGF_BATCH_FIELD(channels),
    WGF_BATCH_FIELD(inner),
    WGF_ENUM_FIELD(scaling, scaling_names, 0, WGF_SCALING_BLOCKED),
    WGF_SIZE_FIELD(block_size),
    WGF_FLAG_FIELD(with_zero_point),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(precision),
    WGF_FLAG_FIELD(unsaturated),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(scale_strides),
    WGF_STRIDES_FIELD(zero_point_strides),
    {0},
};

const wgf_slot wgf_linear_slots[] = {
    [WGF_LINEAR_X] = {"x", .by_elements = true},
    [WGF_LINEAR_SCALE] = {"scale", .by_elements = true},
    [WGF_LINEAR_ZERO_POINT] = {"zero_point", .by_elements = true},
    [WGF_LINEAR_OUT] = {"out", .output = true, .by_elements = true},
    {0},
};

wgf_status wgf_linear_refuse_dtype(const wgf_problem *problem, const char *field, uint32_t dtype, const char *allowed,
                                   wgf_error *error) {
    return wgf_invalid(problem, error, "%s is %s, but must be %s", field, wgf_dtype_names[dtype], allowed);
}

static void declare_parameters(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const DESC *d = problem->desc;
    const uint64_t *shape = problem->stored[WGF_LINEAR_X].shape;
    if (d->scaling == WGF_SCALING_PER_TENSOR) {
        WGF_DECLARE(problem, slot, dtype, 1, 1, 1);
    } else if (d->scaling == WGF_SCALING_PER_AXIS) {
        WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, 1, shape[1], 1), 0, WGF_LINEAR_CHANNELS);
    } else {
        problem->axes[WGF_LINEAR_CHANNELS].block = d->block_size;
        WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, shape[0], wgf_ceil_div(shape[1], d->block_size), shape[2]),
                   WGF_LINEAR_OUTER, WGF_LINEAR_CHANNELS, WGF_LINEAR_INNER);
    }
}

wgf_status wgf_linear_describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if ((d->scaling == WGF_SCALING_BLOCKED) != (d->block_size > 0)) {
        return wgf_invalid(problem, error, "block_size is %" PRIu32 ", but must be %s when scaling is %s",
                           d->block_size, d->block_size ? "0" : "at least 1", scaling_names[d->scaling]);
    }
    const uint64_t shape[] = {wgf_batch_size(d->outer), wgf_batch_size(d->channels), wgf_batch_size(d->inner)};
    for (uint32_t axis = 0; axis < 3; axis++)
        wgf_problem_axis(problem, WGF_LINEAR_OUTER + axis, shape[axis]);
    WGF_FOLLOW(wgf_problem_declare(problem, WGF_LINEAR_X, d->dtype, shape, 3), WGF_LINEAR_OUTER, WGF_LINEAR_CHANNELS,
               WGF_LINEAR_INNER);
    WGF_FOLLOW(wgf_problem_declare(problem, WGF_LINEAR_OUT, d->out_dtype, shape, 3), WGF_LINEAR_OUTER,
               WGF_LINEAR_CHANNELS, WGF_LINEAR_INNER);

    const wgf_tensor *quantized = &problem->stored[wgf_linear_quantized_slot(problem)];
    declare_parameters(problem, WGF_LINEAR_SCALE, d->scale_dtype);
    if (d->with_zero_point) declare_parameters(problem, WGF_LINEAR_ZERO_POINT, quantized->dtype);
    return WGF_OK;
}

uint32_t wgf_linear_quantized_slot(const wgf_problem *problem) {
    return problem->op->tag == WGF_OP_QUANTIZE ? WGF_LINEAR_OUT : WGF_LINEAR_X;
}

bool wgf_linear_is_dense(const wgf_tensor *tensor) {
    uint64_t stride = 1;
    for (uint32_t axis = tensor->rank; axis-- > 0;) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] != stride) return wgf_tensor_elements(tensor) == 0;
        stride = wgf_mul_sat(stride, tensor->shape[axis]);
    }
    return true;
}
