// Layer normalization's desc from its tensors. Leading axes fold into rows.
#include "lab/op.h"

#include <wgflash/ops/layer_norm.h>

wgf_status lab_layer_norm_infer(lab_call *call, wgf_error *error) {
    wgf_layer_norm_desc *desc = (wgf_layer_norm_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_LAYER_NORM_X, 1, LAB_MAX_RANK, "[..., columns]", error));
    lab_shape x = call->shapes[WGF_LAYER_NORM_X];
    desc->rows = lab_leading(&x, 1);
    desc->columns = lab_from_end(&x, 1);
    if (!desc->with_gain && desc->with_bias) desc->gain_dtype = call->given[WGF_LAYER_NORM_BIAS]->dtype;
    call->shapes[WGF_LAYER_NORM_OUT] = call->shapes[WGF_LAYER_NORM_SUM] = x;
    lab_shape leading = x;
    leading.rank--;
    call->shapes[WGF_LAYER_NORM_MEAN] = call->shapes[WGF_LAYER_NORM_INV_STD_DEV] = leading;
    WGF_TRY(lab_expect(call, WGF_LAYER_NORM_GAIN, LAB_SHAPE(desc->columns), error));
    WGF_TRY(lab_expect(call, WGF_LAYER_NORM_BIAS, LAB_SHAPE(desc->columns), error));
    return lab_expect(call, WGF_LAYER_NORM_RESIDUAL, x, error);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_layer_norm_desc *desc = inputs->desc;
    double live = (double)lab_live_rows(inputs, WGF_LAYER_NORM_LIVE_ROWS, desc->rows) / fmax(desc->rows, 1);
    double by_row = lab_bytes(inputs, WGF_LAYER_NORM_X) + lab_bytes(inputs, WGF_LAYER_NORM_OUT) +
                    lab_bytes(inputs, WGF_LAYER_NORM_RESIDUAL) + lab_bytes(inputs, WGF_LAYER_NORM_SUM) +
                    lab_bytes(inputs, WGF_LAYER_NORM_MEAN) + lab_bytes(inputs, WGF_LAYER_NORM_INV_STD_DEV);
    return (lab_work){.bytes = live * by_row + lab_bytes(inputs, WGF_LAYER_NORM_GAIN) +
                               lab_bytes(inputs, WGF_LAYER_NORM_BIAS)};
}

const lab_op lab_layer_norm_op = {&wgf_layer_norm_op, lab_layer_norm_infer, count, lab_layer_norm_reference,
                                  1U << WGF_LAYER_NORM_MEAN | 1U << WGF_LAYER_NORM_INV_STD_DEV};
