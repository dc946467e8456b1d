// The desc of a gated linear unit's gradients, from its tensors.
#include "lab/elementwise.h"

#include <wgflash/ops/glu_backward.h>

wgf_status lab_glu_backward_infer(lab_call *call, wgf_error *error) {
    wgf_glu_backward_desc *desc = (wgf_glu_backward_desc *)call->desc;
    lab_shape out;
    WGF_TRY(lab_gated_shape(call, WGF_GLU_BACKWARD_GATE, &out, error));
    LAB_SET_SIZES(desc, &out);
    call->shapes[WGF_GLU_BACKWARD_D_X] = call->shapes[WGF_GLU_BACKWARD_X];
    call->shapes[WGF_GLU_BACKWARD_D_GATE] = out;
    return lab_expect(call, WGF_GLU_BACKWARD_D_OUT, out, error);
}

const lab_op lab_glu_backward_op = {&wgf_glu_backward_op, lab_glu_backward_infer, lab_count_elementwise,
                                    lab_glu_backward_reference, 0};
