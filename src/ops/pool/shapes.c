// Pooling's desc from its tensors.
#include "lab/op.h"

#include <wgflash/ops/pool.h>

wgf_status lab_pool_infer(lab_call *call, wgf_error *error) {
    wgf_pool_desc *desc = (wgf_pool_desc *)call->desc;
    WGF_TRY(lab_need(call, WGF_POOL_X, 2, 2, "[tokens, columns]", error));
    WGF_TRY(lab_count_sequences(call, WGF_POOL_SEQ_STARTS, &desc->max_seqs, error));
    desc->max_tokens = lab_from_end(&call->shapes[WGF_POOL_X], 2);
    desc->columns = lab_from_end(&call->shapes[WGF_POOL_X], 1);
    call->shapes[WGF_POOL_OUT] = LAB_SHAPE(desc->max_seqs, desc->columns);
    return WGF_OK;
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_pool_desc *desc = inputs->desc;
    bool reads_one = desc->mode == WGF_POOLING_FIRST || desc->mode == WGF_POOLING_LAST;
    double tokens = 0;
    for (uint32_t i = 0; i < desc->max_seqs; i++) {
        double length = (double)lab_sequence(inputs, WGF_POOL_SEQ_STARTS, i, desc->max_tokens).count;
        tokens += reads_one ? fmin(length, 1) : length;
    }
    return (lab_work){.bytes = tokens * desc->columns * wgf_dtype_bytes(desc->dtype) +
                               lab_bytes(inputs, WGF_POOL_SEQ_STARTS) + lab_bytes(inputs, WGF_POOL_OUT)};
}

const lab_op lab_pool_op = {&wgf_pool_op, lab_pool_infer, count, lab_pool_reference, 0};
