// RMS normalization's desc from its tensors. Leading axes fold into rows.
#include "lab/op.h"

#include <wgflash/ops/rms_norm.h>

wgf_status lab_rms_norm_infer(lab_call *call, wgf_error *error) {
    wgf_rms_norm_desc *desc = (wgf_rms_norm_desc *)call->desc;
    WGF_TRY(lab_split_heads(call, WGF_RMS_NORM_X, desc->heads, &desc->columns, error));
    lab_shape x = call->shapes[WGF_RMS_NORM_OUT] = call->shapes[WGF_RMS_NORM_SUM] = call->shapes[WGF_RMS_NORM_X];
    desc->rows = lab_leading(&x, 1);
    WGF_TRY(lab_expect(call, WGF_RMS_NORM_GAIN, LAB_SHAPE(desc->columns), error));
    return lab_expect(call, WGF_RMS_NORM_RESIDUAL, x, error);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_rms_norm_desc *desc = inputs->desc;
    double live = (double)lab_live_rows(inputs, WGF_RMS_NORM_LIVE_ROWS, desc->rows) / fmax(desc->rows, 1);
    double by_row = lab_bytes(inputs, WGF_RMS_NORM_X) + lab_bytes(inputs, WGF_RMS_NORM_OUT) +
                    lab_bytes(inputs, WGF_RMS_NORM_RESIDUAL) + lab_bytes(inputs, WGF_RMS_NORM_SUM);
    return (lab_work){.bytes = live * by_row + lab_bytes(inputs, WGF_RMS_NORM_GAIN)};
}

const lab_op lab_rms_norm_op = {&wgf_rms_norm_op, lab_rms_norm_infer, count, lab_rms_norm_reference, 0};
