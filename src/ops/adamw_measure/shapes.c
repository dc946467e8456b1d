// The desc of adamw_measure from its gradients, of any shape.
#include "lab/elementwise.h"

#include <wgflash/ops/adamw.h>

wgf_status lab_adamw_measure_infer(lab_call *call, wgf_error *error) {
    (void)error;
    ((wgf_adamw_measure_desc *)call->desc)->count = lab_leading(&call->shapes[WGF_ADAMW_MEASURE_GRADIENTS], 0);
    call->shapes[WGF_ADAMW_MEASURE_SQUARES] = LAB_SHAPE(WGF_ADAMW_SQUARES_WORDS);
    return WGF_OK;
}

const lab_op lab_adamw_measure_op = {&wgf_adamw_measure_op, lab_adamw_measure_infer, lab_count_elementwise,
                                     lab_adamw_measure_reference, 0};
