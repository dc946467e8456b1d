// Sampling's desc from its tensors. A setting that has one element serves every row.
#include "lab/op.h"

#include <wgflash/ops/sample.h>

wgf_status lab_sample_infer(lab_call *call, wgf_error *error) {
    wgf_sample_desc *desc = (wgf_sample_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_SAMPLE_LOGITS, 2, 2, "[rows, columns]", error));
    desc->rows = lab_from_end(&call->shapes[WGF_SAMPLE_LOGITS], 2);
    desc->columns = lab_from_end(&call->shapes[WGF_SAMPLE_LOGITS], 1);
    lab_shape rows = call->shapes[WGF_SAMPLE_OUT] = LAB_SHAPE(desc->rows);
    if (desc->with_temperatures) WGF_TRY(lab_need(call, WGF_SAMPLE_RANDOMS, 1, 1, "[rows]", error));
    WGF_TRY(lab_expect_or_broadcast(call, WGF_SAMPLE_TEMPERATURES, rows, desc->temperatures_strides, error));
    WGF_TRY(lab_expect_or_broadcast(call, WGF_SAMPLE_RANDOMS, rows, desc->randoms_strides, error));
    WGF_TRY(lab_expect_or_broadcast(call, WGF_SAMPLE_TOP_K, rows, desc->top_k_strides, error));
    return lab_expect_or_broadcast(call, WGF_SAMPLE_TOP_P, rows, desc->top_p_strides, error);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_sample_desc *desc = inputs->desc;
    double rows = (double)lab_live_rows(inputs, WGF_SAMPLE_LIVE_ROWS, desc->rows);
    return (lab_work){.bytes = rows * desc->columns * wgf_dtype_bytes(desc->dtype)};
}

const lab_op lab_sample_op = {&wgf_sample_op, lab_sample_infer, count, lab_sample_reference, 1 << WGF_SAMPLE_OUT};
