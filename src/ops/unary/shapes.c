// An activation's desc from its tensor.
#include "lab/elementwise.h"

#include <wgflash/ops/unary.h>

wgf_status lab_unary_infer(lab_call *call, wgf_error *error) {
    (void)error;
    LAB_SET_SIZES((wgf_unary_desc *)call->desc, &call->shapes[WGF_UNARY_X]);
    call->shapes[WGF_UNARY_OUT] = call->shapes[WGF_UNARY_X];
    return WGF_OK;
}

const lab_op lab_unary_op = {&wgf_unary_op, lab_unary_infer, lab_count_elementwise, lab_unary_reference, 0};
