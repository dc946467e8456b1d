#include "lab/attention.h"

#include "kernel/dropout.h"
#include "lab/philox.h"

enum { Q = WGF_ATTENTION_Q, K = WGF_ATTENTION_K, V = WGF_ATTENTION_V };

lab_attention_sequence lab_attention_sequence_at(const lab_inputs *inputs, uint64_t number) {
    const wgf_attention_desc *desc = inputs->desc;
    lab_span queries = {0, desc->queries}, keys = {0, desc->keys};
    if (desc->max_seqs) queries = keys = lab_sequence(inputs, WGF_ATTENTION_SEQ_STARTS, number, desc->max_tokens);
    if (desc->with_kv_starts) keys = lab_sequence(inputs, WGF_ATTENTION_KV_STARTS, number, desc->max_kv_tokens);
    wgf_pages pages = wgf_attention_pages(desc);
    queries.count = lab_length(inputs, WGF_ATTENTION_Q_LENGTHS, number, queries.count);
    uint64_t room = desc->paging ? lab_paged_room(inputs, &pages, number) : keys.count;
    keys.count = wgf_min(lab_length(inputs, WGF_ATTENTION_KV_LENGTHS, number, room) + desc->new_keys, room);
    bool bottom_right = desc->mask == WGF_MASK_NONE || desc->mask == WGF_MASK_CAUSAL;
    double diagonal = desc->query_offset + (bottom_right ? (double)keys.count - (double)queries.count : 0);
    return (lab_attention_sequence){queries, keys, diagonal};
}

static lab_place key_place(const lab_query *q, uint64_t j) {
    wgf_pages pages = wgf_attention_pages(q->desc);
    lab_place place = {q->place.sequence, q->place.outer, q->sequence.keys.first + j, 0};
    if (pages.paging) place = lab_paged_place(q->inputs, &pages, place.sequence, j);
    place.head = q->place.head / (q->desc->heads / q->desc->kv_heads);
    return place;
}

// One token's query, key or value, with its bias.
static void load(const lab_query *q, uint32_t part, lab_place place, double *channels) {
    const wgf_attention_desc *desc = q->desc;
    const wgf_stored *stored = &q->stored[part];
    uint64_t heads_before = (part > Q ? desc->heads : 0) + (part > K ? desc->kv_heads : 0);
    if (desc->layout < WGF_LAYOUT_PACKED_QKV) {
        lab_stored_values(q->inputs, stored, place, channels);
    } else {
        const double *packed =
            desc->layout == WGF_LAYOUT_PACKED_QKV
                ? LAB_ROW(q->inputs, Q, place.outer, place.token, heads_before + place.head)
                : LAB_ROW(q->inputs, Q, place.outer, place.token, place.head) + (size_t)part * desc->head_dim;
        for (uint64_t d = 0; d < stored->channels; d++)
            channels[d] = packed[d] * lab_scale_at(q->inputs, stored, place, d);
    }
    for (uint64_t d = 0; desc->with_qkv_bias && d < stored->channels; d++)
        channels[d] += LAB_AT(q->inputs, WGF_ATTENTION_QKV_BIAS,
                              heads_before * desc->head_dim + place.head * stored->channels + d);
}

bool lab_query_find(lab_query *q, const lab_inputs *inputs, uint32_t part, lab_place place) {
    const wgf_attention_desc *desc = inputs->desc;
    *q = (lab_query){.inputs = inputs, .desc = desc, .place = place};
    for (uint32_t slot = Q; slot <= V; slot++)
        q->stored[slot] = wgf_attention_stored(desc, slot);
    uint64_t first = desc->max_seqs ? 0 : place.outer, end = desc->max_seqs ? desc->max_seqs : first + 1;
    for (q->place.sequence = first; q->place.sequence < end; q->place.sequence++) {
        q->sequence = lab_attention_sequence_at(inputs, q->place.sequence);
        lab_span span = part == Q ? q->sequence.queries : q->sequence.keys;
        if (place.token < span.first || place.token - span.first >= span.count) continue;
        if (part == Q) lab_query_move(q, place.head, place.token - span.first);
        return true;
    }
    return false;
}

void lab_query_move(lab_query *q, uint64_t head, uint64_t row) {
    q->row = row;
    q->place.head = head;
    q->place.token = q->sequence.queries.first + row;
    load(q, Q, q->place, q->channels);
}

void lab_load_key(const lab_query *q, uint32_t part, uint64_t j, double *channels) {
    load(q, part, key_place(q, j), channels);
}

uint8_t lab_dropout_byte(const lab_inputs *inputs, uint64_t sequence, uint64_t head, uint64_t row, uint64_t j) {
    const wgf_attention_desc *desc = inputs->desc;
    lab_random random = lab_random_of(inputs, WGF_ATTENTION_RANDOM);
    random.offset += desc->random_offset;
    return lab_philox_byte(random, sequence * desc->heads + head, row, j);
}

double lab_dropout_factor(const lab_query *q, uint64_t j) {
    if (q->desc->dropout == 0) return 1;
    uint8_t byte = lab_dropout_byte(q->inputs, q->place.sequence, q->place.head, q->row, j);
    return byte <= wgf_dropout_most_kept(q->desc->dropout) ? wgf_dropout_factor(q->desc->dropout) : 0;
}

bool lab_query_may_use_f16(const lab_query *q) {
    for (uint32_t part = Q; part <= V; part++) {
        if (q->stored[part].dtype == WGF_F32 || q->stored[part].dtype == WGF_BF16) return false;
    }
    return true;
}

double lab_operand_error(const lab_query *q, uint32_t part, double value) {
    if (!q->desc->with_qkv_bias && !wgf_stored_scales_vary(&q->stored[part]))
        return q->stored[part].scaling ? LAB_F32_ERROR * fabs(value) : 0;
    return lab_query_may_use_f16(q) ? fmax(LAB_F16_ERROR * fabs(value), 0x1p-25) : 2 * LAB_F32_ERROR * fabs(value);
}

static bool is_visible(const lab_query *q, uint64_t j) {
    const wgf_attention_desc *desc = q->desc;
    double ahead = (double)j - ((double)q->row + q->sequence.diagonal);
    if ((desc->mask == WGF_MASK_CAUSAL || desc->mask == WGF_MASK_CAUSAL_TOP_LEFT) && ahead > 0) return false;
    if (desc->with_window && (ahead > desc->window_right || (-ahead > desc->window_left && j >= desc->kept_keys)))
        return false;
    return !desc->with_visible ||
           LAB_AT(q->inputs, WGF_ATTENTION_VISIBLE, q->place.sequence, q->place.head, q->row, j) != 0;
}

lab_estimate lab_score(const lab_query *q, uint64_t j, lab_estimate *capped) {
    const wgf_attention_desc *desc = q->desc;
    if (!is_visible(q, j)) return (lab_estimate){-INFINITY, 0};
    double bias =
        desc->with_bias ? LAB_AT(q->inputs, WGF_ATTENTION_BIAS, q->place.sequence, q->place.head, q->row, j) : 0;
    if (bias == -INFINITY) return (lab_estimate){-INFINITY, 0};

    double key[LAB_MOST_CHANNELS] = {0}, sum_error = lab_sum_error(desc->head_dim);
    load(q, K, key_place(q, j), key);
    lab_estimate x = {0};
    double magnitude = 0;
    for (uint32_t d = 0; d < desc->head_dim; d++) {
        double own = q->channels[d];
        x.value += desc->scale * own * key[d];
        magnitude += fabs(own * key[d]);
        x.error += fabsf(desc->scale) * (fabs(own * key[d]) * sum_error + lab_operand_error(q, Q, own) * fabs(key[d]) +
                                         lab_operand_error(q, K, key[d]) * fabs(own));
    }
    if (wgf_attention_allows_f16_runs(desc) && desc->base.op == WGF_OP_ATTENTION)
        x.error += fabsf(desc->scale) * lab_f16_runs_error(magnitude, desc->head_dim);
    if (desc->soft_cap > 0) {
        // The cap is steepest at the end of the error's range that is nearer to 0.
        x.error /= pow(cosh(fmax(fabs(x.value) - x.error, 0) / desc->soft_cap), 2);
        x.value = desc->soft_cap * tanh(x.value / desc->soft_cap);
        x.error += 12 * LAB_F32_ERROR * fabs(x.value);
    }
    if (capped) *capped = x;
    double slope = desc->with_slopes ? LAB_AT(q->inputs, WGF_ATTENTION_SLOPES, q->place.sequence, q->place.head) : 0;
    double alibi = slope * fabs((double)q->row + q->sequence.diagonal - (double)j);
    return (lab_estimate){x.value + bias - alibi, x.error + (2 * fabs(bias) + 3 * fabs(alibi)) * LAB_F32_ERROR};
}
