// merge_attention's desc from its tensors. As in attention with variable lengths, they may lack the batch axis.
#include "lab/op.h"

#include <wgflash/ops/merge_attention.h>

enum { A = WGF_MERGE_ATTENTION_A, A_LSE = WGF_MERGE_ATTENTION_A_LSE, LSE = WGF_MERGE_ATTENTION_LSE };

wgf_status lab_merge_attention_infer(lab_call *call, wgf_error *error) {
    wgf_merge_attention_desc *desc = (wgf_merge_attention_desc *)call->desc;
    const char *form = desc->heads_first ? "[batch, heads, tokens, channels]" : "[batch, tokens, heads, channels]";
    WGF_TRY(lab_need(call, A, 3, 4, form, error));
    const lab_shape *a = &call->shapes[A];
    uint32_t batch = lab_from_end(a, 4);
    desc->batch = wgf_batch_field(batch);
    desc->heads = lab_from_end(a, 2 + desc->heads_first);
    desc->tokens = lab_from_end(a, 3 - desc->heads_first);
    desc->value_dim = lab_from_end(a, 1);
    lab_shape lse = a->rank == 4 ? LAB_SHAPE(batch, desc->heads, desc->tokens) : LAB_SHAPE(desc->heads, desc->tokens);
    call->shapes[WGF_MERGE_ATTENTION_OUT] = *a;
    call->shapes[LSE] = lse;
    WGF_TRY(lab_expect(call, WGF_MERGE_ATTENTION_B, *a, error));
    WGF_TRY(lab_expect(call, A_LSE, lse, error));
    return lab_expect(call, WGF_MERGE_ATTENTION_B_LSE, lse, error);
}

static lab_work count(const lab_inputs *inputs) {
    lab_work work = {0};
    for (uint32_t slot = A; slot <= LSE; slot++)
        work.bytes += lab_bytes(inputs, slot);
    return work;
}

const lab_op lab_merge_attention_op = {&wgf_merge_attention_op, lab_merge_attention_infer, count,
                                       lab_merge_attention_reference, 1U << LSE};
