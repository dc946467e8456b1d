// A cast's desc from its tensor.
#include "base/sizes.h"
#include "lab/elementwise.h"

#include <wgflash/ops/cast.h>

wgf_status lab_cast_infer(lab_call *call, wgf_error *error) {
    wgf_cast_desc *desc = (wgf_cast_desc *)call->desc;
    lab_shape out = call->shapes[WGF_CAST_X];
    LAB_SET_SIZES(desc, &out);
    if (desc->padding > 1) {
        WGF_TRY(lab_need(call, WGF_CAST_X, 2, LAB_MAX_RANK, "[..., rows, columns] to be padded", error));
        for (uint32_t axis = out.rank - 2; axis < out.rank; axis++)
            out.sizes[axis] = wgf_round_up(out.sizes[axis], desc->padding);
    }
    call->shapes[WGF_CAST_OUT] = out;
    return WGF_OK;
}

const lab_op lab_cast_op = {&wgf_cast_op, lab_cast_infer, lab_count_elementwise, lab_cast_reference, 0};
