// Rope's desc from its tensors.
#include "lab/op.h"

#include <wgflash/ops/rope.h>

enum { X = WGF_ROPE_X, COS = WGF_ROPE_COS };

wgf_status lab_rope_infer(lab_call *call, wgf_error *error) {
    wgf_rope_desc *desc = (wgf_rope_desc *)call->desc;
    const char *form = desc->heads_first ? "[batch, heads, tokens, channels]" : "[batch, tokens, heads, channels]";
    WGF_TRY(lab_need(call, X, 3, 4, form, error));
    const lab_shape *x = &call->shapes[X];
    uint32_t batch = lab_from_end(x, 4);
    desc->batch = wgf_batch_field(batch);
    desc->tokens = lab_from_end(x, desc->heads_first ? 2 : 3);
    desc->heads = lab_from_end(x, desc->heads_first ? 3 : 2);
    desc->head_dim = lab_from_end(x, 1);
    call->shapes[WGF_ROPE_OUT] = *x;

    uint32_t pairs = (desc->rotary_dim ? desc->rotary_dim : desc->head_dim) / 2;
    WGF_TRY(lab_expect_or_broadcast(call, WGF_ROPE_POSITIONS, LAB_SHAPE(batch, desc->tokens), desc->positions_strides,
                                    error));
    WGF_TRY(lab_expect(call, WGF_ROPE_FACTORS, LAB_SHAPE(pairs), error));
    if (!desc->with_cos) return WGF_OK;
    WGF_TRY(lab_expect(call, WGF_ROPE_SIN, call->shapes[COS], error));
    if (lab_from_end(&call->shapes[COS], 1) != pairs) {
        return lab_invalid(call, error, "%s has %u columns, but there are %u pairs", lab_call_name(call, COS),
                           lab_from_end(&call->shapes[COS], 1), pairs);
    }
    if (desc->with_positions) {
        desc->table_rows = lab_from_end(&call->shapes[COS], 2);
        return lab_expect(call, COS, LAB_SHAPE(desc->table_rows, pairs), error);
    }
    WGF_TRY(lab_expect_or_broadcast(call, COS, LAB_SHAPE(batch, desc->tokens, pairs), desc->cos_strides, error));
    return lab_expect_or_broadcast(call, WGF_ROPE_SIN, LAB_SHAPE(batch, desc->tokens, pairs), desc->sin_strides, error);
}

static lab_work count(const lab_inputs *inputs) {
    return (lab_work){.bytes = lab_bytes(inputs, X) + lab_bytes(inputs, WGF_ROPE_OUT) +
                               lab_bytes(inputs, WGF_ROPE_POSITIONS)};
}

const lab_op lab_rope_op = {
    .core = &wgf_rope_op, .infer = lab_rope_infer, .count = count, .reference = lab_rope_reference};
