// The desc of an activation's gradient, from its tensors.
#include "lab/elementwise.h"

#include <wgflash/ops/unary_backward.h>

wgf_status lab_unary_backward_infer(lab_call *call, wgf_error *error) {
    lab_shape x = call->shapes[WGF_UNARY_BACKWARD_D_X] = call->shapes[WGF_UNARY_BACKWARD_X];
    LAB_SET_SIZES((wgf_unary_backward_desc *)call->desc, &x);
    return lab_expect(call, WGF_UNARY_BACKWARD_D_OUT, x, error);
}

const lab_op lab_unary_backward_op = {&wgf_unary_backward_op, lab_unary_backward_infer, lab_count_elementwise,
                                      lab_unary_backward_reference, 0};
