// A copy's desc from its tensor. Leading axes fold into rows.
#include "lab/op.h"

#include <wgflash/ops/copy.h>

static wgf_status infer(lab_call *call, wgf_error *error) {
    (void)error;
    wgf_copy_desc *desc = (wgf_copy_desc *)call->desc;
    desc->rows = lab_leading(&call->shapes[WGF_COPY_X], 1);
    desc->columns = lab_from_end(&call->shapes[WGF_COPY_X], 1);
    call->shapes[WGF_COPY_OUT] = call->shapes[WGF_COPY_X];
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, WGF_COPY_X) + lab_bytes(inputs, WGF_COPY_OUT)};
}

const lab_op lab_copy_op = {&wgf_copy_op, infer, count, lab_copy_reference, 0};
