// The desc for decoding a tensor of blocks. Its leading axes fold into rows.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/decode_blocks.h>

enum { BLOCKS = WGF_DECODE_BLOCKS_BLOCKS, OUT = WGF_DECODE_BLOCKS_OUT };

wgf_status lab_decode_blocks_infer(lab_call *call, wgf_error *error) {
    wgf_decode_blocks_desc *desc = (wgf_decode_blocks_desc *)call->desc;
    if (!desc->format) return lab_invalid(call, error, "the option %s is missing", "format");
    WGF_TRY(lab_need(call, BLOCKS, 1, LAB_MAX_RANK, "[..., bytes of a row]", error));
    WGF_TRY(lab_count_block_values(call, BLOCKS, desc->format, &desc->columns, error));
    lab_shape shape = call->shapes[BLOCKS];
    desc->rows = lab_leading(&shape, 1);
    shape.sizes[shape.rank - 1] = desc->columns;
    call->shapes[OUT] = shape;
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, BLOCKS) + lab_bytes(inputs, OUT)};
}

const lab_op lab_decode_blocks_op = {&wgf_decode_blocks_op, lab_decode_blocks_infer, count, lab_decode_blocks_reference,
                                     0};
