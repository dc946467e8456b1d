// One row of a gradient of attention, or one sink's, from OUT and LSE as they are given.
#include "kernel/dropout.h"
#include "lab/attention.h"
#include "lab/op.h"

#include <wgflash/ops/attention_backward.h>

enum { Q = WGF_ATTENTION_Q, K = WGF_ATTENTION_K, V = WGF_ATTENTION_V };

// What one score adds to the sums.
typedef struct terms {
    lab_estimate weight, d_score, d_product;
} terms;

static const double *row_like_out(const lab_query *q, uint32_t slot) {
    lab_place at = q->place;
    if (q->desc->layout == WGF_LAYOUT_HEADS_FIRST) return LAB_ROW(q->inputs, slot, at.outer, at.head, at.token);
    return LAB_ROW(q->inputs, slot, at.outer, at.token, at.head);
}

static lab_estimate d_out_dot(const lab_query *q, const double *other, bool is_value) {
    const double *d_out = row_like_out(q, WGF_ATTENTION_D_OUT);
    double sum_error = lab_sum_error(q->desc->value_dim);
    lab_estimate sum = {0};
    for (uint32_t d = 0; d < q->desc->value_dim; d++) {
        sum.value += d_out[d] * other[d];
        sum.error += fabs(d_out[d]) * (fabs(other[d]) * sum_error + (is_value ? lab_operand_error(q, V, other[d]) : 0));
    }
    return sum;
}

static lab_estimate delta_of(const lab_query *q) {
    return d_out_dot(q, row_like_out(q, WGF_ATTENTION_OUT), false);
}

static lab_estimate product(lab_estimate a, lab_estimate b) {
    double value = a.value * b.value;
    return (lab_estimate){value,
                          a.error * (fabs(b.value) + b.error) + fabs(a.value) * b.error + LAB_F32_ERROR * fabs(value)};
}

static lab_estimate weight_of(const lab_query *q, lab_estimate score) {
    if (score.value == -INFINITY) return (lab_estimate){0};
    double lse = LAB_AT(q->inputs, WGF_ATTENTION_LSE, q->place.outer, q->place.head, q->place.token);
    double x = score.value - (lse == -INFINITY ? 0 : lse), weight = exp(fmin(x, 0));
    // WGSL's exponential may be 3 + 2|x| units off, and a subnormal weight may be flushed.
    double most = exp(fmin(x + score.error + (4 + 3 * fabs(x)) * LAB_F32_ERROR, 0));
    double least = exp(fmin(x - score.error, 0)) * (1 - (4 + 3 * fabs(x)) * LAB_F32_ERROR);
    return (lab_estimate){weight, fmax(most - weight, weight - least) + fmin(weight, 0x1p-126)};
}

static terms terms_of(const lab_query *q, uint64_t j, lab_estimate delta) {
    lab_estimate capped = {0}, score = lab_score(q, j, &capped);
    if (score.value == -INFINITY) return (terms){0};
    double value[LAB_MOST_CHANNELS] = {0}, factor = lab_dropout_factor(q, j), cap = q->desc->soft_cap;
    lab_load_key(q, V, j, value);
    lab_estimate kept = {factor, factor * LAB_F32_ERROR}, weight = weight_of(q, score);
    lab_estimate d_weight = product(d_out_dot(q, value, true), kept);
    lab_estimate d_score = product(weight, (lab_estimate){d_weight.value - delta.value, d_weight.error + delta.error});
    lab_estimate slope = {1, 0};
    if (cap > 0) slope = (lab_estimate){1 - pow(capped.value / cap, 2), 2 * capped.error / cap + 8 * LAB_F32_ERROR};
    return (terms){product(weight, kept), d_score, product(d_score, slope)};
}

// ---- The matrix units take terms in f16, scaled so that a bound on them lies between 2^14 and 2^15

static double norm(const double *channels, uint64_t count) {
    double squares = 0;
    for (uint64_t d = 0; d < count; d++)
        squares += channels[d] * channels[d];
    return sqrt(squares);
}

// That bound on the scores' gradients, for a key head of the sequence.
static double bound_of(lab_query q, uint64_t kv_head) {
    uint64_t group = q.desc->heads / q.desc->kv_heads;
    double d_out = 0, delta = 0, value = 0, channels[LAB_MOST_CHANNELS] = {0};
    for (uint64_t i = 0; i < group * q.sequence.queries.count; i++) {
        lab_query_move(&q, kv_head * group + i % group, i / group);
        d_out = fmax(d_out, norm(row_like_out(&q, WGF_ATTENTION_D_OUT), q.desc->value_dim));
        delta = fmax(delta, fabs(delta_of(&q).value));
    }
    for (uint64_t j = 0; j < q.sequence.keys.count && q.sequence.queries.count > 0; j++) {
        lab_load_key(&q, V, j, channels);
        value = fmax(value, norm(channels, q.desc->value_dim));
    }
    return d_out * value * wgf_dropout_factor(q.desc->dropout) + delta;
}

// A sum of rows, each times a term.
typedef struct sum {
    double *want, *slack;
    double factor, relative_error;
    double spacing; // of the smallest terms
} sum;

static sum sum_into(const lab_query *q, const lab_row *row, uint64_t first, uint32_t part, uint64_t kv_head) {
    const wgf_attention_desc *desc = q->desc;
    uint64_t count = part == Q ? q->sequence.keys.count : q->sequence.queries.count * (desc->heads / desc->kv_heads);
    sum s = {row->want + first, row->slack + first, part == V ? 1 : desc->scale, lab_sum_error(count), 0x1p-126};
    if (!lab_query_may_use_f16(q) || desc->out_dtype != WGF_F16) return s;
    s.relative_error += LAB_F16_ERROR;
    s.spacing = 0x1p-38 * (part == V ? wgf_dropout_factor(desc->dropout) : bound_of(*q, kv_head));
    return s;
}

// `part` says what the channels are; OUT stands for D_OUT.
static void add_row(const sum *s, const lab_query *q, lab_estimate term, uint32_t part, const double *channels) {
    double error = term.error + fabs(term.value) * s->relative_error + fmin(fabs(term.value), s->spacing);
    for (uint32_t d = 0; d < (part <= K ? q->desc->head_dim : q->desc->value_dim); d++) {
        double rounding = part <= K ? lab_operand_error(q, part, channels[d]) : 0;
        s->want[d] += s->factor * term.value * channels[d];
        s->slack[d] += fabs(s->factor) * (error * fabs(channels[d]) + fabs(term.value) * rounding);
    }
}

// ---- The gradients

// Fills in one token's channels of D_Q, D_K or D_V, from `first` on in the row.
static void find_token(const lab_inputs *inputs, const lab_row *row, uint64_t first, uint32_t part, lab_place place) {
    lab_query q;
    if (!lab_query_find(&q, inputs, part, place)) return;
    uint64_t group = q.desc->heads / q.desc->kv_heads;
    sum s = sum_into(&q, row, first, part, part == Q ? place.head / group : place.head);
    if (part == Q) {
        lab_estimate delta = delta_of(&q);
        double key[LAB_MOST_CHANNELS] = {0};
        for (uint64_t j = 0; j < q.sequence.keys.count; j++) {
            terms t = terms_of(&q, j, delta);
            if (t.d_product.value == 0 && t.d_product.error == 0) continue;
            lab_load_key(&q, K, j, key);
            add_row(&s, &q, t.d_product, K, key);
        }
        return;
    }
    for (uint64_t i = 0; i < group * q.sequence.queries.count; i++) {
        lab_query_move(&q, place.head * group + i % group, i / group);
        terms t = terms_of(&q, place.token - q.sequence.keys.first, delta_of(&q));
        if (part == K) add_row(&s, &q, t.d_product, Q, q.channels);
        if (part == V) add_row(&s, &q, t.weight, WGF_ATTENTION_OUT, row_like_out(&q, WGF_ATTENTION_D_OUT));
    }
}

// The first query of a sequence, if it has one.
static bool find_sequence(lab_query *q, const lab_inputs *inputs, uint64_t number, uint64_t head) {
    const wgf_attention_desc *desc = inputs->desc;
    lab_span queries = lab_attention_sequence_at(inputs, number).queries;
    return queries.count > 0 &&
           lab_query_find(q, inputs, Q, (lab_place){0, desc->max_seqs ? 0 : number, queries.first, head});
}

static void find_d_bias(const lab_inputs *inputs, const lab_row *row) {
    lab_query q;
    if (!find_sequence(&q, inputs, row->index[0], row->index[1]) || row->index[2] >= q.sequence.queries.count) return;
    lab_query_move(&q, row->index[1], row->index[2]);
    lab_estimate delta = delta_of(&q);
    for (uint64_t j = 0; j < wgf_min(row->length, q.sequence.keys.count); j++) {
        lab_estimate d_score = terms_of(&q, j, delta).d_score;
        row->want[j] = d_score.value;
        row->slack[j] = d_score.error;
    }
}

static void find_d_sink(const lab_inputs *inputs, const lab_row *row) {
    uint64_t head = row->index[0], count = 0;
    double magnitudes = 0;
    lab_query q;
    for (uint64_t number = 0; number < wgf_attention_sequences(inputs->desc); number++) {
        if (!find_sequence(&q, inputs, number, head)) continue;
        for (uint64_t i = 0; i < q.sequence.queries.count; i++, count++) {
            lab_query_move(&q, head, i);
            lab_estimate sink = {LAB_AT(inputs, WGF_ATTENTION_SINKS, head), 0};
            lab_estimate term = product(weight_of(&q, sink), delta_of(&q));
            row->want[0] -= term.value;
            row->slack[0] += term.error;
            magnitudes += fabs(term.value);
        }
    }
    row->slack[0] += magnitudes * lab_sum_error(count);
}

static void find_tokens(const lab_inputs *inputs, const lab_row *row) {
    const wgf_attention_desc *desc = inputs->desc;
    bool heads_first = desc->layout == WGF_LAYOUT_HEADS_FIRST;
    lab_place place = {0, row->index[0], row->index[heads_first ? 2 : 1], row->index[heads_first ? 1 : 2]};
    uint32_t part = row->slot - WGF_ATTENTION_D_Q;
    if (desc->layout == WGF_LAYOUT_PACKED_HEADS) {
        for (part = Q; part <= V; part++)
            find_token(inputs, row, (uint64_t)part * desc->head_dim, part, place);
        return;
    }
    if (desc->layout == WGF_LAYOUT_PACKED_QKV && place.head >= desc->heads) {
        part = K + (uint32_t)((place.head - desc->heads) / desc->kv_heads);
        place.head = (place.head - desc->heads) % desc->kv_heads;
    }
    find_token(inputs, row, 0, part, place);
}

bool lab_attention_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    if (row->slot == WGF_ATTENTION_D_BIAS) {
        find_d_bias(inputs, row);
    } else if (row->slot == WGF_ATTENTION_D_SINKS) {
        find_d_sink(inputs, row);
    } else {
        find_tokens(inputs, row);
    }
    return true;
}
