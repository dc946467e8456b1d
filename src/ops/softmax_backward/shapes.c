// The desc of softmax's gradient, from its tensors. Axes before the last three fold into the batch.
#include "lab/elementwise.h"

#include <wgflash/ops/softmax_backward.h>

wgf_status lab_softmax_backward_infer(lab_call *call, wgf_error *error) {
    wgf_softmax_backward_desc *desc = (wgf_softmax_backward_desc *)call->desc;
    lab_shape out = call->shapes[WGF_SOFTMAX_BACKWARD_D_X] = call->shapes[WGF_SOFTMAX_BACKWARD_OUT];
    desc->batch = wgf_batch_field(lab_leading(&out, 3));
    desc->heads = wgf_batch_field(lab_from_end(&out, 3));
    desc->rows = lab_from_end(&out, 2);
    desc->columns = lab_from_end(&out, 1);
    return lab_expect(call, WGF_SOFTMAX_BACKWARD_D_OUT, out, error);
}

const lab_op lab_softmax_backward_op = {&wgf_softmax_backward_op, lab_softmax_backward_infer, lab_count_elementwise,
                                        lab_softmax_backward_reference, 0};
