#include "lab/linear.h"

#include "base/sizes.h"

#include <inttypes.h>

// A long vector is taken as rows of this length if it can be, since the lab holds a whole row in float64.
enum { VECTOR_ROW = 4096 };

static void fold_around(wgf_linear_desc *desc, const lab_shape *shape, uint32_t axis) {
    uint64_t sizes[] = {1, 1, 1};
    for (uint32_t i = 0; i < shape->rank; i++) {
        uint64_t *size = &sizes[(i >= axis) + (i > axis)];
        *size = wgf_min(*size * shape->sizes[i], UINT32_MAX); // which the desc refuses
    }
    desc->outer = wgf_batch_field((uint32_t)sizes[0]);
    desc->channels = wgf_batch_field((uint32_t)sizes[1]);
    desc->inner = wgf_batch_field((uint32_t)sizes[2]);
}

static wgf_status infer_per_tensor(lab_call *call, wgf_error *error) {
    wgf_linear_desc *desc = (wgf_linear_desc *)call->desc;
    const lab_shape *x = &call->shapes[WGF_LINEAR_X];
    uint32_t inner = lab_from_end(x, 1), channels = lab_from_end(x, 2);
    if (x->rank == 1 && inner % VECTOR_ROW == 0) {
        channels = inner / VECTOR_ROW;
        inner = VECTOR_ROW;
    }
    fold_around(desc, &LAB_SHAPE(lab_leading(x, 2), channels, inner), 1);
    desc->scaling = WGF_SCALING_PER_TENSOR;
    desc->block_size = 0;
    if (!desc->with_zero_point || lab_shape_elements(&call->shapes[WGF_LINEAR_ZERO_POINT]) == 1) return WGF_OK;
    return lab_wrong_shape(call, WGF_LINEAR_ZERO_POINT, "one element, like the scale", error);
}

wgf_status lab_linear_infer(lab_call *call, int64_t axis, wgf_error *error) {
    wgf_linear_desc *desc = (wgf_linear_desc *)call->desc;
    const lab_shape *x = &call->shapes[WGF_LINEAR_X];
    call->shapes[WGF_LINEAR_OUT] = *x;
    WGF_TRY(lab_need(call, WGF_LINEAR_SCALE, 0, LAB_MAX_RANK, "one element, one a channel, or one a block", error));
    // One block is the same as one scale, but our own name keeps to the attributes that it is given.
    bool keeps_blocks = !call->standard && desc->block_size > 0;
    if (lab_shape_elements(&call->shapes[WGF_LINEAR_SCALE]) == 1 && !keeps_blocks) return infer_per_tensor(call, error);

    int64_t rank = x->rank;
    if (axis < -rank || axis >= rank) {
        return lab_invalid(call, error, "axis is %" PRId64 ", but %s has shape %s", axis,
                           lab_call_name(call, WGF_LINEAR_X), lab_shape_text(x).text);
    }
    if (axis < 0) axis += rank;
    fold_around(desc, x, (uint32_t)axis);
    desc->scaling = desc->block_size ? WGF_SCALING_BLOCKED : WGF_SCALING_PER_AXIS;
    lab_shape scale = desc->block_size ? *x : LAB_SHAPE(x->sizes[axis]);
    if (desc->block_size) scale.sizes[axis] = wgf_ceil_div(x->sizes[axis], desc->block_size);
    WGF_TRY(lab_expect(call, WGF_LINEAR_SCALE, scale, error));
    return lab_expect(call, WGF_LINEAR_ZERO_POINT, scale, error);
}

lab_work lab_linear_count(const lab_inputs *inputs) {
    lab_work work = {0};
    for (uint32_t slot = WGF_LINEAR_X; slot <= WGF_LINEAR_OUT; slot++)
        work.bytes += lab_bytes(inputs, slot);
    return work;
}

double lab_linear_parameter(const lab_inputs *inputs, uint32_t slot, const lab_row *row, uint64_t i) {
    const wgf_linear_desc *desc = inputs->desc;
    if (!inputs->slots[slot].dense.dtype) return 0;
    switch (desc->scaling) {
    case WGF_SCALING_PER_TENSOR: return inputs->slots[slot].values[0];
    case WGF_SCALING_PER_AXIS: return LAB_AT(inputs, slot, 0, row->index[1]);
    default: return LAB_AT(inputs, slot, row->index[0], row->index[1] / desc->block_size, i);
    }
}
