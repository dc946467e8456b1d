// A reduction's desc from its tensor. Axes before the last two fold into the batch.
#include "lab/op.h"

#include <wgflash/ops/reduce.h>

wgf_status lab_reduce_infer(lab_call *call, wgf_error *error) {
    wgf_reduce_desc *desc = (wgf_reduce_desc *)call->desc;
    bool along_rows = desc->along == WGF_ALONG_ROWS;
    WGF_TRY(lab_need(call, WGF_REDUCE_X, 1 + along_rows, LAB_MAX_RANK,
                     along_rows ? "[..., rows, columns]" : "[..., columns]", error));
    lab_shape shape = call->shapes[WGF_REDUCE_X];
    desc->batch = wgf_batch_field(lab_leading(&shape, 2));
    desc->rows = lab_from_end(&shape, 2);
    desc->columns = lab_from_end(&shape, 1);
    shape.rank--;
    if (along_rows) shape.sizes[shape.rank - 1] = desc->columns;
    call->shapes[WGF_REDUCE_OUT] = shape;
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, WGF_REDUCE_X) + lab_bytes(inputs, WGF_REDUCE_OUT)};
}

const lab_op lab_reduce_op = {&wgf_reduce_op, lab_reduce_infer, count, lab_reduce_reference, 1U << WGF_REDUCE_OUT};
