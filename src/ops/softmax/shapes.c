// Softmax's desc from its tensors. Axes before the last three fold into the batch.
#include "lab/op.h"

#include <wgflash/ops/softmax.h>

wgf_status lab_softmax_infer(lab_call *call, wgf_error *error) {
    wgf_softmax_desc *desc = (wgf_softmax_desc *)call->desc;
    bool along_rows = desc->along == WGF_ALONG_ROWS;
    WGF_TRY(lab_need(call, WGF_SOFTMAX_X, 1 + along_rows, LAB_MAX_RANK,
                     along_rows ? "[..., rows, columns]" : "[..., columns]", error));
    const lab_shape *x = &call->shapes[WGF_SOFTMAX_X], *mask = &call->shapes[WGF_SOFTMAX_MASK];
    desc->batch = wgf_batch_field(lab_leading(x, 3));
    desc->heads = wgf_batch_field(lab_from_end(x, 3));
    desc->rows = lab_from_end(x, 2);
    desc->columns = lab_from_end(x, 1);
    call->shapes[WGF_SOFTMAX_OUT] = *x;
    WGF_TRY(lab_expect(call, WGF_SOFTMAX_SINKS, LAB_SHAPE(lab_from_end(x, 3)), error));
    if (!call->given[WGF_SOFTMAX_MASK]) return WGF_OK;

    if (mask->rank > 4 || lab_from_end(mask, 1) != desc->columns) {
        return lab_wrong_shape(call, WGF_SOFTMAX_MASK, "[mask_batch, mask_heads, mask_rows, x's columns]", error);
    }
    desc->mask_batch = lab_from_end(mask, 4);
    desc->mask_heads = lab_from_end(mask, 3);
    desc->mask_rows = lab_from_end(mask, 2);
    if (desc->mask_rows == 1 && desc->rows > 1) {
        desc->mask_rows = desc->rows;
        desc->mask_strides[2] = WGF_BROADCAST;
    }
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, WGF_SOFTMAX_X) + lab_bytes(inputs, WGF_SOFTMAX_OUT) +
                               lab_bytes(inputs, WGF_SOFTMAX_MASK) + lab_bytes(inputs, WGF_SOFTMAX_SINKS)};
}

const lab_op lab_softmax_op = {&wgf_softmax_op, lab_softmax_infer, count, lab_softmax_reference, 0};
