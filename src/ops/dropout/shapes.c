// A dropout's desc from its tensors.
#include "lab/elementwise.h"

#include <wgflash/ops/dropout.h>

wgf_status lab_dropout_infer(lab_call *call, wgf_error *error) {
    const lab_shape *shape = &call->shapes[WGF_DROPOUT_X];
    LAB_SET_SIZES((wgf_dropout_desc *)call->desc, shape);
    call->shapes[WGF_DROPOUT_OUT] = call->shapes[WGF_DROPOUT_BYTES] = *shape;
    return lab_expect(call, WGF_DROPOUT_RESIDUAL, *shape, error);
}

const lab_op lab_dropout_op = {&wgf_dropout_op, lab_dropout_infer, lab_count_elementwise, lab_dropout_reference, 0};
