// A row of a present key or value is one of the past or the new. A row of Y is attention's, on the joined rows.
#include "lab/standard/attention/desc.h"

#include <string.h>

// An input's values, with its axes in attention's order.
static lab_input arranged(const lab_inputs *inputs, uint32_t slot) {
    lab_input input = inputs->slots[slot];
    input.dense = ((const onnx_attention *)inputs->desc)->tensors[slot];
    return input;
}

static void copy_joined_row(const lab_inputs *inputs, uint32_t is_value, const uint64_t *index, double *row) {
    const onnx_attention *desc = inputs->desc;
    uint64_t past = desc->tensors[PAST_KEY].shape[2], token = index[2] < past ? index[2] : index[2] - past;
    lab_input part = arranged(inputs, (index[2] < past ? PAST_KEY : K) + is_value);
    uint64_t at = wgf_tensor_index(&part.dense, index[0], index[1], token, 0) % part.period;
    memcpy(row, part.values + at, part.dense.shape[3] * sizeof *row);
}

// All but K and V.
static lab_inputs attention_inputs(const lab_inputs *inputs) {
    const onnx_attention *desc = inputs->desc;
    lab_inputs own = {.desc = &desc->settled};
    own.slots[WGF_ATTENTION_Q] = arranged(inputs, Q);
    own.slots[WGF_ATTENTION_KV_LENGTHS] = arranged(inputs, NONPAD);
    own.slots[mask_slot(desc)] = arranged(inputs, MASK);
    return own;
}

bool lab_onnx_attention_reference(const lab_inputs *inputs, const lab_row *row) {
    const onnx_attention *desc = inputs->desc;
    if (row->slot != Y) {
        copy_joined_row(inputs, row->slot == PRESENT_VALUE, row->index, row->want);
        return true;
    }
    const wgf_attention_desc *d = &desc->settled;
    lab_row own_row = *row;
    own_row.slot = WGF_ATTENTION_OUT;
    own_row.index[1] = row->index[1 + desc->is_3d];
    own_row.index[2] = row->index[2 - desc->is_3d];

    // Only one head of K and V is joined, and it stands for them all.
    lab_inputs own = attention_inputs(inputs);
    double *joined = malloc(((size_t)d->keys * (d->head_dim + d->value_dim) + 1) * sizeof *joined);
    if (!joined) return false;
    for (uint32_t is_value = 0; is_value < 2; is_value++) {
        uint64_t channels = is_value ? d->value_dim : d->head_dim;
        lab_input *input = &own.slots[WGF_ATTENTION_K + is_value];
        *input = (lab_input){.dense = {.rank = 4, .strides = {0, 0, channels, 1}}, .period = UINT64_MAX};
        input->values = joined + (size_t)is_value * d->keys * d->head_dim;
        uint64_t index[] = {row->index[0], own_row.index[1] / (d->heads / d->kv_heads), 0};
        for (; index[2] < d->keys; index[2]++)
            copy_joined_row(inputs, is_value, index, input->values + index[2] * channels);
    }
    lab_attention_reference(&own, &own_row);
    free(joined);
    return true;
}

lab_work lab_onnx_attention_count(const lab_inputs *inputs) {
    lab_inputs own = attention_inputs(inputs);
    lab_work work = lab_attention_op.count(&own);
    work.bytes += lab_bytes(inputs, PRESENT_KEY) + lab_bytes(inputs, PRESENT_VALUE);
    return work;
}
