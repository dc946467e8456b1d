// A gated linear unit's desc from its tensors.
#include "lab/elementwise.h"

#include <wgflash/ops/glu.h>

wgf_status lab_glu_infer(lab_call *call, wgf_error *error) {
    wgf_glu_desc *desc = (wgf_glu_desc *)call->desc;
    lab_shape out;
    WGF_TRY(lab_gated_shape(call, WGF_GLU_GATE, &out, error));
    LAB_SET_SIZES(desc, &out);
    call->shapes[WGF_GLU_OUT] = out;
    return WGF_OK;
}

const lab_op lab_glu_op = {&wgf_glu_op, lab_glu_infer, lab_count_elementwise, lab_glu_reference, 0};
