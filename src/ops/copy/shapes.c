// A copy's desc from its tensor. Leading axes fold into rows, unless outer strides are given.
#include "lab/elementwise.h"

#include <wgflash/ops/copy.h>

wgf_status lab_copy_infer(lab_call *call, wgf_error *error) {
    (void)error;
    wgf_copy_desc *desc = (wgf_copy_desc *)call->desc;
    const lab_shape *x = &call->shapes[WGF_COPY_X];
    if (lab_has_attr(call, "x_outer_strides") || lab_has_attr(call, "out_outer_strides")) {
        LAB_SET_SIZES(desc, x);
    } else {
        desc->batch = desc->planes = 0;
        desc->rows = lab_leading(x, 1);
        desc->columns = lab_from_end(x, 1);
    }
    call->shapes[WGF_COPY_OUT] = *x;
    return WGF_OK;
}

const lab_op lab_copy_op = {&wgf_copy_op, lab_copy_infer, lab_count_elementwise, lab_copy_reference, 0};
