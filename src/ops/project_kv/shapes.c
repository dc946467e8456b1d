// project_kv's desc from its tensors. The cache gives the sizes of the heads, and the weights the number of Q's.
#include "lab/appending.h"
#include "lab/cache.h"
#include "lab/op.h"
#include "ops/project_kv/project_kv.h"

#include <inttypes.h>

enum { X = WGF_PROJECT_KV_X, WEIGHTS = WGF_PROJECT_KV_WEIGHTS, BIAS = WGF_PROJECT_KV_BIAS };
enum { K = WGF_PROJECT_KV_K, V = WGF_PROJECT_KV_V, Q_OUT = WGF_PROJECT_KV_Q_OUT, STARTS = WGF_PROJECT_KV_SEQ_STARTS };

static wgf_status read_tokens(const lab_call *call, wgf_project_kv_desc *desc, wgf_error *error) {
    if (call->given[STARTS]) WGF_TRY(lab_count_sequences(call, STARTS, &desc->max_seqs, error));
    uint32_t rank = desc->max_seqs ? 2 : 3;
    WGF_TRY(lab_need(call, X, rank, rank, desc->max_seqs ? "[tokens, width]" : "[batch, tokens, width]", error));
    if (!desc->max_seqs) desc->batch = lab_from_end(&call->shapes[X], 3);
    *(desc->max_seqs ? &desc->max_tokens : &desc->tokens) = lab_from_end(&call->shapes[X], 2);
    desc->width = lab_from_end(&call->shapes[X], 1);
    return lab_expect(call, WGF_PROJECT_KV_GAIN, LAB_SHAPE(desc->width), error);
}

static wgf_status read_heads(const lab_call *call, wgf_project_kv_desc *desc, wgf_error *error) {
    for (uint32_t slot = K; slot <= V; slot++) {
        wgf_stored stored = {0};
        WGF_TRY(lab_read_appended(call, slot, &stored, error));
        if (!stored.heads || !stored.channels) return lab_wrong_shape(call, slot, "of some heads and channels", error);
        if (slot == K) desc->kv_heads = stored.heads;
        *(slot == K ? &desc->head_dim : &desc->value_dim) = stored.channels;
    }
    uint64_t columns = lab_from_end(&call->shapes[WEIGHTS], 2);
    uint64_t cached = (uint64_t)desc->kv_heads * ((uint64_t)desc->head_dim + desc->value_dim);
    if (columns <= cached || (columns - cached) % desc->head_dim != 0) {
        return lab_invalid(call, error,
                           "%s has %" PRIu64 " rows, but needs %" PRIu64 " for k and v, and %" PRIu32
                           " for each head of q",
                           lab_call_name(call, WEIGHTS), columns, cached, desc->head_dim);
    }
    desc->heads = (uint32_t)((columns - cached) / desc->head_dim);
    if (!desc->weights_format) WGF_TRY(lab_expect(call, WEIGHTS, LAB_SHAPE(columns, desc->width), error));
    return lab_expect(call, BIAS, LAB_SHAPE(columns), error);
}

// With a gain X is f32, so another tensor tells the type.
static uint32_t dtype_with_gain(const lab_call *call, const wgf_project_kv_desc *desc) {
    if (!desc->weights_format) return call->given[WEIGHTS]->dtype;
    if (call->given[BIAS]) return call->given[BIAS]->dtype;
    return call->given[Q_OUT] && call->given[Q_OUT]->dtype ? call->given[Q_OUT]->dtype : WGF_F32;
}

wgf_status lab_project_kv_infer(lab_call *call, wgf_error *error) {
    wgf_project_kv_desc *desc = (wgf_project_kv_desc *)call->desc;
    WGF_TRY(lab_need(call, WEIGHTS, 2, 2, "[columns, width]", error));
    WGF_TRY(read_tokens(call, desc, error));
    WGF_TRY(read_heads(call, desc, error));
    if (desc->with_gain) desc->dtype = dtype_with_gain(call, desc);
    lab_shape *q = &call->shapes[Q_OUT];
    *q = call->shapes[X];
    q->sizes[q->rank - 1] = desc->heads;
    q->sizes[q->rank++] = desc->head_dim;
    return lab_infer_appending(call, error);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_project_kv_desc *desc = inputs->desc;
    double tokens = desc->max_seqs ? desc->max_tokens : (double)desc->batch * desc->tokens;
    double read = lab_bytes(inputs, X) + lab_bytes(inputs, WEIGHTS) + lab_bytes(inputs, BIAS);
    return (lab_work){2 * tokens * (double)wgf_project_kv_columns(desc) * desc->width,
                      read + lab_bytes(inputs, Q_OUT) + lab_appended_bytes(inputs)};
}

const lab_op lab_project_kv_op = {&wgf_project_kv_op, lab_project_kv_infer, count, lab_project_kv_reference, 0};
