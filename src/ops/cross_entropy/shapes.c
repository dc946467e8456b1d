// A cross-entropy's desc from its tensors. Leading axes are rows.
#include "lab/elementwise.h"

#include <wgflash/ops/cross_entropy.h>

wgf_status lab_cross_entropy_infer(lab_call *call, wgf_error *error) {
    wgf_cross_entropy_desc *desc = (wgf_cross_entropy_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_CROSS_ENTROPY_LOGITS, 1, LAB_MAX_RANK, "[..., columns]", error));
    lab_shape shape = call->shapes[WGF_CROSS_ENTROPY_D_LOGITS] = call->shapes[WGF_CROSS_ENTROPY_LOGITS];
    desc->rows = lab_leading(&shape, 1);
    desc->columns = lab_from_end(&shape, 1);
    desc->with_ignored_label |= lab_has_attr(call, "ignored_label");
    shape.rank--;
    call->shapes[WGF_CROSS_ENTROPY_LOSSES] = shape;
    call->shapes[WGF_CROSS_ENTROPY_LOSS] = LAB_SHAPE(1);
    return lab_expect(call, WGF_CROSS_ENTROPY_LABELS, shape, error);
}

const lab_op lab_cross_entropy_op = {&wgf_cross_entropy_op, lab_cross_entropy_infer, lab_count_elementwise,
                                     lab_cross_entropy_reference, 1 << WGF_CROSS_ENTROPY_LOSSES};
