// Attention for one query of one head: a row of OUT, or an element of LSE.
#include "lab/op.h"

#include <wgflash/ops/attention.h>

enum { MAX_CHANNELS = 256 };

typedef enum qkv_part { QUERY, KEY, VALUE } qkv_part;

// The query in hand, and what it attends to.
typedef struct query {
    const lab_inputs *inputs;
    const wgf_attention_desc *desc;
    uint64_t batch, head, token;
    uint64_t sequence;
    lab_span queries, keys; // the tokens of that sequence
    double channels[MAX_CHANNELS];
} query;

// A value, and the error that a kernel's own may have.
typedef struct estimate {
    double value, error;
} estimate;

static const double *find_channels(const query *q, qkv_part part, uint64_t token, uint64_t head) {
    const wgf_attention_desc *desc = q->desc;
    uint32_t own_slot = WGF_ATTENTION_Q + part;
    uint64_t heads_before[] = {0, desc->heads, desc->heads + desc->kv_heads};
    switch (desc->layout) {
    case WGF_LAYOUT_HEADS_FIRST: return LAB_ROW(q->inputs, own_slot, q->batch, head, token);
    case WGF_LAYOUT_PACKED_QKV: return LAB_ROW(q->inputs, WGF_ATTENTION_Q, q->batch, token, heads_before[part] + head);
    case WGF_LAYOUT_PACKED_HEADS:
        return LAB_ROW(q->inputs, WGF_ATTENTION_Q, q->batch, token, head) + (size_t)part * desc->head_dim;
    default: return LAB_ROW(q->inputs, own_slot, q->batch, token, head);
    }
}

// One token's query, key or value for the head in hand, with its bias.
static void load(const query *q, qkv_part part, uint64_t token, double *channels) {
    const wgf_attention_desc *desc = q->desc;
    uint64_t head = part == QUERY ? q->head : q->head / (desc->heads / desc->kv_heads);
    uint64_t count = part == VALUE ? desc->value_dim : desc->head_dim;
    uint64_t heads_before[] = {0, desc->heads, desc->heads + desc->kv_heads};
    const double *stored = find_channels(q, part, token, head);
    const double *bias = desc->with_qkv_bias ? LAB_ROW(q->inputs, WGF_ATTENTION_QKV_BIAS, 0) : NULL;
    for (uint64_t d = 0; d < count; d++)
        channels[d] = stored[d] + (bias ? bias[heads_before[part] * desc->head_dim + head * count + d] : 0);
}

// False if the token is in no sequence.
static bool find_sequence(query *q) {
    const wgf_attention_desc *desc = q->desc;
    if (!desc->max_seqs) {
        q->sequence = q->batch;
        q->queries.count = desc->queries;
        q->keys.count = desc->keys;
        return true;
    }
    uint32_t kv_starts = desc->with_kv_starts ? WGF_ATTENTION_KV_STARTS : WGF_ATTENTION_SEQ_STARTS;
    for (q->sequence = 0; q->sequence < desc->max_seqs; q->sequence++) {
        q->queries = lab_sequence(q->inputs, WGF_ATTENTION_SEQ_STARTS, q->sequence, desc->max_tokens);
        q->keys = lab_sequence(q->inputs, kv_starts, q->sequence, desc->max_kv_tokens);
        if (q->token >= q->queries.first && q->token < q->queries.first + q->queries.count) return true;
    }
    return false;
}

// The relative error of a query, key or value: a kernel may round it to its own type after adding the bias.
static double operand_error(const wgf_attention_desc *desc) {
    if (!desc->with_qkv_bias) return 0;
    return desc->dtype == WGF_F16 ? LAB_F16_ERROR : LAB_F32_ERROR;
}

// The score of the sequence's key number j; minus infinity if it is masked.
static estimate score(const query *q, uint64_t j) {
    const wgf_attention_desc *desc = q->desc;
    uint64_t i = q->token - q->queries.first;
    if (desc->mask == WGF_MASK_CAUSAL && j + q->queries.count > i + q->keys.count) return (estimate){-INFINITY, 0};
    if (desc->mask == WGF_MASK_CAUSAL_TOP_LEFT && j > i) return (estimate){-INFINITY, 0};

    double key[MAX_CHANNELS] = {0}, product = 0, magnitude = 0;
    load(q, KEY, q->keys.first + j, key);
    for (uint32_t d = 0; d < desc->head_dim; d++) {
        product += desc->scale * q->channels[d] * key[d];
        magnitude += fabs(desc->scale * q->channels[d] * key[d]);
    }
    double bias = desc->with_bias ? LAB_AT(q->inputs, WGF_ATTENTION_BIAS, q->sequence, q->head, i, j) : 0;
    double error = magnitude * (lab_sum_error(desc->head_dim) + 2 * operand_error(desc));
    return (estimate){product + bias, error + fabs(bias) * 2 * LAB_F32_ERROR};
}

// The key's share of the softmax, before it is divided by the sum.
static estimate weigh(const query *q, estimate s, double greatest) {
    double weight = exp(s.value - greatest);
    // WGSL's exponential may be 3 + 2|x| units off. The sum's own error is shared among its terms.
    double relative = s.error + (3 + 2 * (greatest - s.value)) * LAB_F32_ERROR + lab_sum_error(q->keys.count);
    if (q->desc->dtype != WGF_F16) return (estimate){weight, weight * relative};
    // The matrix units take weights in f16, whose small values are 2^-24 apart.
    return (estimate){weight, weight * (relative + LAB_F16_ERROR) + fmin(weight, 0x1p-24)};
}

bool lab_attention_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_attention_desc *desc = inputs->desc;
    bool is_lse = row->slot == WGF_ATTENTION_LSE, heads_first = is_lse || desc->layout == WGF_LAYOUT_HEADS_FIRST;
    query q = {.inputs = inputs, .desc = desc, .batch = row->index[0]};
    q.head = row->index[heads_first ? 1 : 2];
    q.token = row->index[heads_first ? 2 : 1];
    if (!find_sequence(&q)) return false;
    load(&q, QUERY, q.token, q.channels);

    double greatest = -INFINITY;
    for (uint64_t j = 0; j < q.keys.count; j++)
        greatest = fmax(greatest, score(&q, j).value);

    estimate sum = {0};
    for (uint64_t j = 0; j < q.keys.count; j++) {
        estimate s = score(&q, j);
        if (s.value == -INFINITY) continue;
        estimate weight = weigh(&q, s, greatest);
        sum.value += weight.value;
        sum.error += weight.error;
        if (is_lse) continue;
        double value[MAX_CHANNELS] = {0};
        load(&q, VALUE, q.keys.first + j, value);
        for (uint64_t d = 0; d < row->length; d++) {
            row->want[d] += weight.value * value[d];
            row->slack[d] += (weight.error + weight.value * operand_error(desc)) * fabs(value[d]);
        }
    }

    if (is_lse) {
        row->want[0] = greatest + log(sum.value);
        // WGSL's logarithm may be 2^-21 off, or 3 units.
        if (sum.value > 0) row->slack[0] = sum.error / sum.value + 0x1p-21 + 3 * LAB_F32_ERROR * fabs(row->want[0]);
        return true;
    }
    for (uint64_t d = 0; d < row->length && sum.value != 0; d++) {
        row->want[d] /= sum.value;
        row->slack[d] = (row->slack[d] + sum.error * fabs(row->want[d])) / sum.value;
    }
    return true;
}
