// A look-up's desc from its tensors. The ids may have any shape, to which the output adds an axis.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/gather.h>

static wgf_status infer(lab_call *call, wgf_error *error) {
    wgf_gather_desc *desc = (wgf_gather_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_GATHER_TABLE, 2, 2, "[table_rows, columns]", error));
    WGF_TRY(lab_need(call, WGF_GATHER_IDS, 0, LAB_MAX_RANK - 1, "[rows]", error));
    lab_shape out = call->shapes[WGF_GATHER_IDS];
    desc->table_rows = lab_from_end(&call->shapes[WGF_GATHER_TABLE], 2);
    desc->columns = lab_from_end(&call->shapes[WGF_GATHER_TABLE], 1);
    if (desc->table_format) {
        WGF_TRY(lab_count_block_values(call, WGF_GATHER_TABLE, desc->table_format, &desc->columns, error));
        desc->dtype = WGF_F32;
    }
    desc->rows = lab_leading(&out, 0);
    out.sizes[out.rank++] = desc->columns;
    call->shapes[WGF_GATHER_OUT] = out;
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_gather_desc *desc = inputs->desc;
    double by_row = lab_bytes(inputs, WGF_GATHER_TABLE) / fmax(desc->table_rows, 1) +
                    (double)desc->columns * wgf_dtype_bytes(desc->out_dtype) + wgf_dtype_bytes(WGF_I32);
    return (lab_work){.bytes = by_row * (double)lab_live_rows(inputs, WGF_GATHER_LIVE_ROWS, desc->rows)};
}

const lab_op lab_gather_op = {&wgf_gather_op, infer, count, lab_gather_reference, 0};
