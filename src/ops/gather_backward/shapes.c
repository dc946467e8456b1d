// The desc of a look-up's gradient. The table's rows come from the attribute, or else from the output.
#include "base/sizes.h"
#include "lab/op.h"

#include <wgflash/ops/gather_backward.h>

wgf_status lab_gather_backward_infer(lab_call *call, wgf_error *error) {
    wgf_gather_backward_desc *desc = (wgf_gather_backward_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_GATHER_BACKWARD_D_OUT, 1, LAB_MAX_RANK, "[..., columns]", error));
    lab_shape ids = call->shapes[WGF_GATHER_BACKWARD_D_OUT];
    desc->columns = lab_from_end(&ids, 1);
    desc->rows = lab_leading(&ids, 1);
    ids.rank--;
    if (call->given[WGF_GATHER_BACKWARD_D_TABLE])
        desc->table_rows = lab_from_end(&call->shapes[WGF_GATHER_BACKWARD_D_TABLE], 2);
    call->shapes[WGF_GATHER_BACKWARD_D_TABLE] = LAB_SHAPE(desc->table_rows, desc->columns);
    return lab_expect(call, WGF_GATHER_BACKWARD_IDS, ids, error);
}

// When it accumulates, this counts every row that the ids could name.
static lab_work count(const lab_inputs *inputs) {
    const wgf_gather_backward_desc *desc = inputs->desc;
    uint64_t table_rows = desc->accumulate ? 2 * wgf_min(desc->rows, desc->table_rows) : desc->table_rows;
    return (lab_work){.bytes = lab_bytes(inputs, WGF_GATHER_BACKWARD_D_OUT) +
                               lab_bytes(inputs, WGF_GATHER_BACKWARD_IDS) +
                               (double)table_rows * desc->columns * sizeof(float)};
}

const lab_op lab_gather_backward_op = {&wgf_gather_backward_op, lab_gather_backward_infer, count,
                                       lab_gather_backward_reference, 0};
