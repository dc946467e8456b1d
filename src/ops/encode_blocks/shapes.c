// The desc for encoding a tensor. Its leading axes fold into rows.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/encode_blocks.h>

wgf_status lab_encode_blocks_infer(lab_call *call, wgf_error *error) {
    wgf_encode_blocks_desc *desc = (wgf_encode_blocks_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_ENCODE_BLOCKS_X, 1, LAB_MAX_RANK, "[..., columns]", error));
    if (!desc->format) return lab_invalid(call, error, "the option %s is missing", "format");
    lab_shape *out = &call->shapes[WGF_ENCODE_BLOCKS_OUT];
    *out = call->shapes[WGF_ENCODE_BLOCKS_X];
    desc->rows = lab_leading(out, 1);
    desc->columns = lab_from_end(out, 1);
    out->sizes[out->rank - 1] = (uint64_t)(desc->columns / WGF_GROUP) * wgf_ggml_block(desc->format).bytes;
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, WGF_ENCODE_BLOCKS_X) + lab_bytes(inputs, WGF_ENCODE_BLOCKS_OUT)};
}

const lab_op lab_encode_blocks_op = {&wgf_encode_blocks_op, lab_encode_blocks_infer, count, lab_encode_blocks_reference,
                                     0};
