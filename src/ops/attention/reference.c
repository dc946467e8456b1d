// Attention for one query of one head: a row of OUT, or an element of LSE.
#include "lab/cache.h"
#include "lab/op.h"
#include "ops/attention/attention.h"

enum { Q = WGF_ATTENTION_Q, K = WGF_ATTENTION_K, V = WGF_ATTENTION_V, MAX_CHANNELS = 256 };

// The query in hand, and what it attends to.
typedef struct query {
    const lab_inputs *inputs;
    const wgf_attention_desc *desc;
    wgf_stored stored[V + 1];
    lab_place place;
    lab_attention_sequence sequence;
    uint64_t row; // within that
    double channels[MAX_CHANNELS];
} query;

// A value, and the error that a kernel's own may have.
typedef struct estimate {
    double value, error;
} estimate;

lab_attention_sequence lab_attention_sequence_at(const lab_inputs *inputs, uint64_t number) {
    const wgf_attention_desc *desc = inputs->desc;
    lab_span queries = {0, desc->queries}, keys = {0, desc->keys};
    if (desc->max_seqs) queries = keys = lab_sequence(inputs, WGF_ATTENTION_SEQ_STARTS, number, desc->max_tokens);
    if (desc->with_kv_starts) keys = lab_sequence(inputs, WGF_ATTENTION_KV_STARTS, number, desc->max_kv_tokens);
    wgf_pages pages = wgf_attention_pages(desc);
    queries.count = lab_length(inputs, WGF_ATTENTION_Q_LENGTHS, number, queries.count);
    keys.count = desc->paging ? lab_paged_keys(inputs, &pages, number)
                              : lab_length(inputs, WGF_ATTENTION_KV_LENGTHS, number, keys.count);
    bool bottom_right = desc->mask == WGF_MASK_NONE || desc->mask == WGF_MASK_CAUSAL;
    double diagonal = desc->query_offset + (bottom_right ? (double)keys.count - (double)queries.count : 0);
    return (lab_attention_sequence){queries, keys, diagonal};
}

// False if the token is in no sequence.
static bool find_sequence(query *q) {
    uint64_t first = q->desc->max_seqs ? 0 : q->place.outer, end = q->desc->max_seqs ? q->desc->max_seqs : first + 1;
    for (q->place.sequence = first; q->place.sequence < end; q->place.sequence++) {
        q->sequence = lab_attention_sequence_at(q->inputs, q->place.sequence);
        q->row = q->place.token - q->sequence.queries.first;
        if (q->place.token >= q->sequence.queries.first && q->row < q->sequence.queries.count) return true;
    }
    return false;
}

static lab_place key_place(const query *q, uint64_t j) {
    wgf_pages pages = wgf_attention_pages(q->desc);
    lab_place place = {q->place.sequence, q->place.outer, q->sequence.keys.first + j, 0};
    if (pages.paging) place = lab_paged_place(q->inputs, &pages, place.sequence, j);
    place.head = q->place.head / (q->desc->heads / q->desc->kv_heads);
    return place;
}

// One token's query, key or value, with its bias.
static void load(const query *q, uint32_t part, lab_place place, double *channels) {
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

// Whether the matrix units may take the problem.
static bool may_use_f16(const query *q) {
    for (uint32_t part = Q; part <= V; part++) {
        if (q->stored[part].dtype == WGF_F32 || q->stored[part].dtype == WGF_BF16) return false;
    }
    return true;
}

// The error of a channel of a query, key or value: a kernel may round it after scaling it or adding the bias.
static double operand_error(const query *q, uint32_t part, double value) {
    if (!q->desc->with_qkv_bias && !wgf_stored_scales_vary(&q->stored[part]))
        return q->stored[part].scaling ? LAB_F32_ERROR * fabs(value) : 0;
    return may_use_f16(q) ? fmax(LAB_F16_ERROR * fabs(value), 0x1p-25) : 2 * LAB_F32_ERROR * fabs(value);
}

static bool is_visible(const query *q, uint64_t j) {
    const wgf_attention_desc *desc = q->desc;
    double ahead = (double)j - ((double)q->row + q->sequence.diagonal);
    if ((desc->mask == WGF_MASK_CAUSAL || desc->mask == WGF_MASK_CAUSAL_TOP_LEFT) && ahead > 0) return false;
    if (desc->with_window && (ahead > desc->window_right || (-ahead > desc->window_left && j >= desc->kept_keys)))
        return false;
    return !desc->with_visible ||
           LAB_AT(q->inputs, WGF_ATTENTION_VISIBLE, q->place.sequence, q->place.head, q->row, j) != 0;
}

// The score of the sequence's key number j; minus infinity if it is hidden.
static estimate score(const query *q, uint64_t j) {
    const wgf_attention_desc *desc = q->desc;
    if (!is_visible(q, j)) return (estimate){-INFINITY, 0};
    double bias =
        desc->with_bias ? LAB_AT(q->inputs, WGF_ATTENTION_BIAS, q->place.sequence, q->place.head, q->row, j) : 0;
    if (bias == -INFINITY) return (estimate){-INFINITY, 0};

    double key[MAX_CHANNELS] = {0}, sum_error = lab_sum_error(desc->head_dim);
    load(q, K, key_place(q, j), key);
    estimate x = {0};
    for (uint32_t d = 0; d < desc->head_dim; d++) {
        double own = q->channels[d];
        x.value += desc->scale * own * key[d];
        x.error += fabsf(desc->scale) * (fabs(own * key[d]) * sum_error + operand_error(q, Q, own) * fabs(key[d]) +
                                         operand_error(q, K, key[d]) * fabs(own));
    }
    if (desc->soft_cap > 0) {
        // The cap is steepest at the end of the error's range that is nearer to 0.
        x.error /= pow(cosh(fmax(fabs(x.value) - x.error, 0) / desc->soft_cap), 2);
        x.value = desc->soft_cap * tanh(x.value / desc->soft_cap);
        x.error += 12 * LAB_F32_ERROR * fabs(x.value);
    }
    double slope = desc->with_slopes ? LAB_AT(q->inputs, WGF_ATTENTION_SLOPES, q->place.sequence, q->place.head) : 0;
    double alibi = slope * fabs((double)q->row + q->sequence.diagonal - (double)j);
    return (estimate){x.value + bias - alibi, x.error + (2 * fabs(bias) + 3 * fabs(alibi)) * LAB_F32_ERROR};
}

// A key's or a sink's share of the softmax, before it is divided by the sum.
static estimate weigh(const query *q, estimate s, double greatest) {
    double weight = exp(s.value - greatest);
    // WGSL's exponential may be 3 + 2|x| units off. The sum's own error is shared among its terms.
    double relative = s.error + (3 + 2 * (greatest - s.value)) * LAB_F32_ERROR + lab_sum_error(q->sequence.keys.count);
    // A subnormal weight may be flushed. The matrix units take weights in f16, whose small values are 2^-24 apart.
    if (!may_use_f16(q)) return (estimate){weight, weight * relative + fmin(weight, 0x1p-126)};
    return (estimate){weight, weight * (relative + LAB_F16_ERROR) + fmin(weight, 0x1p-24)};
}

bool lab_attention_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_attention_desc *desc = inputs->desc;
    bool is_lse = row->slot == WGF_ATTENTION_LSE, heads_first = is_lse || desc->layout == WGF_LAYOUT_HEADS_FIRST;
    query q = {.inputs = inputs, .desc = desc};
    q.place = (lab_place){0, row->index[0], row->index[heads_first ? 2 : 1], row->index[heads_first ? 1 : 2]};
    for (uint32_t part = Q; part <= V; part++)
        q.stored[part] = wgf_attention_stored(desc, part);
    if (!find_sequence(&q)) return false;
    load(&q, Q, q.place, q.channels);

    double sink = desc->with_sinks ? LAB_AT(inputs, WGF_ATTENTION_SINKS, q.place.head) : -INFINITY, greatest = sink;
    for (uint64_t j = 0; j < q.sequence.keys.count; j++)
        greatest = fmax(greatest, score(&q, j).value);

    estimate sum = sink == -INFINITY ? (estimate){0} : weigh(&q, (estimate){sink, 0}, greatest);
    for (uint64_t j = 0; j < q.sequence.keys.count; j++) {
        estimate s = score(&q, j);
        if (s.value == -INFINITY) continue;
        estimate weight = weigh(&q, s, greatest);
        sum.value += weight.value;
        sum.error += weight.error;
        if (is_lse) continue;
        double value[MAX_CHANNELS] = {0};
        load(&q, V, key_place(&q, j), value);
        for (uint64_t d = 0; d < row->length; d++) {
            row->want[d] += weight.value * value[d];
            row->slack[d] += weight.error * fabs(value[d]) + weight.value * operand_error(&q, V, value[d]);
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
