// The desc of adamw from its gradients, whose shape the weights and moments share.
#include "lab/elementwise.h"

#include <wgflash/ops/adamw.h>

wgf_status lab_adamw_infer(lab_call *call, wgf_error *error) {
    lab_shape shape = call->shapes[WGF_ADAMW_GRADIENTS];
    ((wgf_adamw_desc *)call->desc)->count = lab_leading(&shape, 0);
    for (uint32_t slot = WGF_ADAMW_WEIGHTS; slot <= WGF_ADAMW_V; slot++)
        WGF_TRY(lab_expect(call, slot, shape, error));
    for (uint32_t slot = WGF_ADAMW_NEW_WEIGHTS; slot <= WGF_ADAMW_COPY; slot++)
        call->shapes[slot] = shape;
    return WGF_OK;
}

const lab_op lab_adamw_op = {&wgf_adamw_op, lab_adamw_infer, lab_count_elementwise, lab_adamw_reference, UINT32_MAX};
