// A look-up's desc from its tensors. The ids may have any shape, to which the output adds an axis.
#include "base/sizes.h"
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/gather.h>

static wgf_status infer_columns(const lab_call *call, wgf_gather_desc *desc, wgf_error *error) {
    uint32_t length = lab_from_end(&call->shapes[WGF_GATHER_TABLE], 1), bits = wgf_code_bits(desc->table_format);
    if (!desc->table_format) {
        desc->columns = length;
        return WGF_OK;
    }
    if (!bits) {
        desc->dtype = WGF_F32;
        return lab_count_block_values(call, WGF_GATHER_TABLE, desc->table_format, &desc->columns, error);
    }
    WGF_TRY(lab_need(call, WGF_GATHER_SCALES, 1, 2, "[table_rows, blocks]", error));
    desc->dtype = call->given[WGF_GATHER_SCALES]->dtype;
    // Only the attribute can tell that a row ends within its last block.
    if (!desc->columns) desc->columns = (uint32_t)wgf_min((uint64_t)length * 8 / bits, UINT32_MAX);
    return WGF_OK;
}

wgf_status lab_gather_infer(lab_call *call, wgf_error *error) {
    wgf_gather_desc *desc = (wgf_gather_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_GATHER_TABLE, 2, 2, "[table_rows, columns]", error));
    WGF_TRY(lab_need(call, WGF_GATHER_IDS, 0, LAB_MAX_RANK - 1, "[rows]", error));
    lab_shape out = call->shapes[WGF_GATHER_IDS];
    desc->table_rows = lab_from_end(&call->shapes[WGF_GATHER_TABLE], 2);
    WGF_TRY(infer_columns(call, desc, error));
    desc->rows = lab_leading(&out, 0);
    out.sizes[out.rank++] = desc->columns;
    call->shapes[WGF_GATHER_OUT] = out;
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_gather_desc *desc = inputs->desc;
    double table = lab_bytes(inputs, WGF_GATHER_TABLE) + lab_bytes(inputs, WGF_GATHER_SCALES) +
                   lab_bytes(inputs, WGF_GATHER_ZERO_POINTS);
    double by_row = table / fmax(desc->table_rows, 1) + (double)desc->columns * wgf_dtype_bytes(desc->out_dtype) +
                    wgf_dtype_bytes(WGF_I32);
    return (lab_work){.bytes = by_row * (double)lab_live_rows(inputs, WGF_GATHER_LIVE_ROWS, desc->rows)};
}

const lab_op lab_gather_op = {&wgf_gather_op, lab_gather_infer, count, lab_gather_reference, 0};
