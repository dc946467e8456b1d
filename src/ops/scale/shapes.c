// A scaling's desc from its tensor.
#include "lab/elementwise.h"

#include <wgflash/ops/scale.h>

wgf_status lab_scale_infer(lab_call *call, wgf_error *error) {
    if (!lab_has_attr(call, "scale")) return lab_invalid(call, error, "the option %s is missing", "scale");
    LAB_SET_SIZES((wgf_scale_desc *)call->desc, &call->shapes[WGF_SCALE_X]);
    call->shapes[WGF_SCALE_OUT] = call->shapes[WGF_SCALE_X];
    return WGF_OK;
}

const lab_op lab_scale_op = {&wgf_scale_op, lab_scale_infer, lab_count_elementwise, lab_scale_reference, 0};
