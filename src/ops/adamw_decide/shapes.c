// The desc of adamw_decide from its tensors.
#include "lab/elementwise.h"

#include <wgflash/ops/adamw.h>

wgf_status lab_adamw_decide_infer(lab_call *call, wgf_error *error) {
    WGF_TRY(lab_need(call, WGF_ADAMW_DECIDE_SQUARES, 1, 2, "[tensors, 4]", error));
    ((wgf_adamw_decide_desc *)call->desc)->tensors = lab_leading(&call->shapes[WGF_ADAMW_DECIDE_SQUARES], 1);
    call->shapes[WGF_ADAMW_DECIDE_NEW_STATE] = LAB_SHAPE(WGF_ADAMW_STATE_WORDS);
    return WGF_OK;
}

const lab_op lab_adamw_decide_op = {&wgf_adamw_decide_op, lab_adamw_decide_infer, lab_count_elementwise,
                                    lab_adamw_decide_reference, 0};
