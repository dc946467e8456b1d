// The desc of a quantization from its tensors. The scale varies along axis 1, and a zero point gives the output's type.
#include "lab/linear.h"

wgf_status lab_quantize_infer(lab_call *call, wgf_error *error) {
    wgf_linear_desc *desc = (wgf_linear_desc *)call->desc;
    if (!desc->out_dtype && desc->with_zero_point) desc->out_dtype = call->given[WGF_LINEAR_ZERO_POINT]->dtype;
    return lab_linear_infer(call, 1, error);
}

const lab_op lab_quantize_op = {&wgf_quantize_op, lab_quantize_infer, lab_linear_count, lab_quantize_reference, 0};
