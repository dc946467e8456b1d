// The desc of bias_backward from its input, whose leading axes are rows.
#include "lab/elementwise.h"

#include <wgflash/ops/bias_backward.h>

wgf_status lab_bias_backward_infer(lab_call *call, wgf_error *error) {
    wgf_bias_backward_desc *desc = (wgf_bias_backward_desc *)call->desc;
    desc->rows = lab_leading(&call->shapes[WGF_BIAS_BACKWARD_D_OUT], 1);
    desc->columns = lab_from_end(&call->shapes[WGF_BIAS_BACKWARD_D_OUT], 1);
    call->shapes[WGF_BIAS_BACKWARD_D_BIAS] = LAB_SHAPE(desc->columns);
    return lab_need(call, WGF_BIAS_BACKWARD_D_OUT, 1, LAB_MAX_RANK, "[..., columns]", error);
}

const lab_op lab_bias_backward_op = {&wgf_bias_backward_op, lab_bias_backward_infer, lab_count_elementwise,
                                     lab_bias_backward_reference, 0};
