// Attention for one query of one head: a row of OUT or DROPOUT_BYTES, or an element of LSE.
#include "lab/attention.h"
#include "lab/op.h"

enum { V = WGF_ATTENTION_V };

// A key's or a sink's share of the softmax, before it is divided by the sum.
static lab_estimate weigh(const lab_query *q, lab_estimate s, double greatest) {
    double weight = exp(s.value - greatest);
    // WGSL's exponential may be 3 + 2|x| units off. The sum's own error is shared among its terms.
    double relative = s.error + (3 + 2 * (greatest - s.value)) * LAB_F32_ERROR + lab_sum_error(q->sequence.keys.count);
    // A subnormal weight may be flushed. The matrix units take weights in f16, whose small values are 2^-24 apart.
    if (!lab_query_may_use_f16(q)) return (lab_estimate){weight, weight * relative + fmin(weight, 0x1p-126)};
    return (lab_estimate){weight, weight * (relative + LAB_F16_ERROR) + fmin(weight, 0x1p-24)};
}

bool lab_attention_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_attention_desc *desc = inputs->desc;
    bool is_lse = row->slot == WGF_ATTENTION_LSE, heads_first = is_lse || desc->layout == WGF_LAYOUT_HEADS_FIRST;
    if (row->slot == WGF_ATTENTION_DROPOUT_BYTES) {
        for (uint64_t j = 0; j < row->length; j++)
            row->want[j] = lab_dropout_byte(inputs, row->index[0], row->index[1], row->index[2], j);
        return true;
    }
    lab_query q;
    lab_place place = {0, row->index[0], row->index[heads_first ? 2 : 1], row->index[heads_first ? 1 : 2]};
    if (!lab_query_find(&q, inputs, WGF_ATTENTION_Q, place)) return false;

    double sink = desc->with_sinks ? LAB_AT(inputs, WGF_ATTENTION_SINKS, q.place.head) : -INFINITY, greatest = sink;
    for (uint64_t j = 0; j < q.sequence.keys.count; j++)
        greatest = fmax(greatest, lab_score(&q, j, NULL).value);

    lab_estimate sum = sink == -INFINITY ? (lab_estimate){0} : weigh(&q, (lab_estimate){sink, 0}, greatest);
    for (uint64_t j = 0; j < q.sequence.keys.count; j++) {
        lab_estimate s = lab_score(&q, j, NULL);
        if (s.value == -INFINITY) continue;
        lab_estimate weight = weigh(&q, s, greatest);
        sum.value += weight.value;
        sum.error += weight.error;
        if (is_lse) continue;
        double value[LAB_MOST_CHANNELS] = {0};
        lab_load_key(&q, V, j, value);
        double kept = lab_dropout_factor(&q, j);
        for (uint64_t d = 0; d < row->length; d++) {
            row->want[d] += kept * weight.value * value[d];
            row->slack[d] += kept * (weight.error * fabs(value[d]) + weight.value * lab_operand_error(&q, V, value[d]));
            if (wgf_attention_allows_f16_runs(desc))
                row->slack[d] += kept * lab_f16_runs_error(weight.value * fabs(value[d]), 1);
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
        row->slack[d] = (row->slack[d] + sum.error * fabs(row->want[d])) / sum.value / fabsf(desc->out_scale);
        row->want[d] /= desc->out_scale;
    }
    return true;
}
