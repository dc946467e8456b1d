// Attention's desc from its tensors. They have the shapes of the public header, except that variable lengths drop the
// batch axis, and that a packed Q may show its three parts as an axis: [..., 3, heads, D] or [..., heads, 3, D].
#include "lab/attention.h"
#include "lab/op.h"

#include <string.h>

enum { Q = WGF_ATTENTION_Q, K = WGF_ATTENTION_K, V = WGF_ATTENTION_V, BIAS = WGF_ATTENTION_BIAS };

typedef struct lengths {
    uint32_t queries, keys;
} lengths;

static lab_shape with_batch(const wgf_attention_desc *desc, lab_shape shape) {
    if (desc->max_seqs) return shape;
    memmove(shape.sizes + 1, shape.sizes, shape.rank++ * sizeof(uint64_t));
    shape.sizes[0] = desc->batch;
    return shape;
}

static lab_shape arrange(const wgf_attention_desc *desc, uint32_t tokens, uint32_t heads, uint32_t channels) {
    bool heads_first = desc->layout == WGF_LAYOUT_HEADS_FIRST;
    return with_batch(desc, heads_first ? LAB_SHAPE(heads, tokens, channels) : LAB_SHAPE(tokens, heads, channels));
}

static wgf_status read_separate(const lab_call *call, wgf_attention_desc *desc, lengths *tokens, wgf_error *error) {
    if (desc->paging && call->shapes[K].rank == 5) desc->cache_layout = WGF_CACHE_VECTORIZED;
    wgf_stored stored[V + 1];
    for (uint32_t slot = Q; slot <= V; slot++) {
        stored[slot] = wgf_attention_stored(desc, slot);
        WGF_TRY(lab_read_stored(call, &stored[slot], !desc->max_seqs || (slot != Q && desc->paging), error));
    }
    const wgf_stored *q = &stored[Q], *k = &stored[K], *v = &stored[V];
    if (!k->heads || !v->channels) return lab_wrong_shape(call, V, "of at least one head and channel", error);
    if (k->channels != q->channels) return lab_wrong_shape(call, K, "of q's head size", error);
    if (!desc->paging && k->outer != q->outer) return lab_wrong_shape(call, K, "of q's batch", error);
    if (desc->max_seqs && !desc->paging && !desc->with_kv_starts && k->tokens != q->tokens)
        return lab_wrong_shape(call, K, "of q's tokens, without kv_starts", error);
    if (v->outer != k->outer || v->tokens != k->tokens || v->heads != k->heads)
        return lab_wrong_shape(call, V, "of k's batch or pages, tokens and heads", error);
    desc->heads = q->heads;
    desc->kv_heads = k->heads;
    desc->head_dim = q->channels;
    desc->value_dim = v->channels;
    *tokens = (lengths){q->tokens, k->tokens};
    if (!desc->paging) return WGF_OK;
    desc->pages = k->outer;
    desc->page_size = k->tokens;
    tokens->keys = (uint32_t)wgf_min((uint64_t)desc->max_pages * desc->page_size, WGF_MAX_SIZE);
    return WGF_OK;
}

// Q ends in [3, heads, D] or [heads, 3, D].
static wgf_status read_three_parts(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    uint32_t outer = lab_from_end(&call->shapes[Q], 3), inner = lab_from_end(&call->shapes[Q], 2);
    if (desc->layout < WGF_LAYOUT_PACKED_QKV) {
        if (outer == 3 && inner == 3) {
            return lab_invalid(call, error, "%s has three heads, so layout must say packed_qkv or packed_heads",
                               lab_call_name(call, Q));
        }
        desc->layout = outer == 3 ? WGF_LAYOUT_PACKED_QKV : WGF_LAYOUT_PACKED_HEADS;
    }
    bool parts_first = desc->layout == WGF_LAYOUT_PACKED_QKV;
    if ((parts_first ? outer : inner) != 3) {
        return lab_wrong_shape(call, Q, "[..., 3, heads, D] (packed_qkv) or [..., heads, 3, D] (packed_heads)", error);
    }
    desc->heads = desc->kv_heads = parts_first ? inner : outer;
    desc->head_dim = desc->value_dim = lab_from_end(&call->shapes[Q], 1);
    return WGF_OK;
}

// Divides an axis of size first + 2 * second. Either may be known already; otherwise they are equal.
static bool split(uint32_t size, uint32_t *first, uint32_t *second) {
    if (!*first && !*second) *first = *second = size / 3;
    if (!*second) *second = size > *first ? (size - *first) / 2 : 0;
    if (!*first) *first = size > 2 * (uint64_t)*second ? size - 2 * *second : 0;
    return *first && *second && *first + 2 * (uint64_t)*second == size;
}

// Q is packed as in the public header, so attributes must tell the parts apart if they differ.
static wgf_status read_joined_parts(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    uint32_t heads = lab_from_end(&call->shapes[Q], 2), channels = lab_from_end(&call->shapes[Q], 1);
    if (desc->layout == WGF_LAYOUT_PACKED_QKV) {
        desc->head_dim = desc->value_dim = channels;
        if (split(heads, &desc->heads, &desc->kv_heads)) return WGF_OK;
        return lab_wrong_shape(call, Q, "[..., heads + 2 * kv_heads, head_dim]", error);
    }
    desc->heads = desc->kv_heads = heads;
    if (split(channels, &desc->value_dim, &desc->head_dim)) return WGF_OK;
    return lab_wrong_shape(call, Q, "[..., heads, 2 * head_dim + value_dim]", error);
}

static wgf_status read_qkv(const lab_call *call, wgf_attention_desc *desc, lengths *tokens, wgf_error *error) {
    const lab_shape *q = &call->shapes[Q];
    uint32_t rank = desc->max_seqs ? 3 : 4;
    bool has_parts_axis = q->rank == rank + 1 && !call->given[K] && !call->given[V];
    if (!has_parts_axis && desc->layout < WGF_LAYOUT_PACKED_QKV) return read_separate(call, desc, tokens, error);
    WGF_TRY(lab_need(call, Q, rank, rank + 1, desc->max_seqs ? "of rank 3 or 4" : "of rank 4 or 5", error));
    tokens->queries = tokens->keys = (uint32_t)q->sizes[rank - 3];
    return q->rank > rank ? read_three_parts(call, desc, error) : read_joined_parts(call, desc, error);
}

// ---- Options

static bool has_attr(const lab_call *call, const char *name) {
    for (size_t i = 0; i < call->source->attr_count; i++) {
        if (strcmp(call->source->attrs[i].name, name) == 0) return true;
    }
    return false;
}

// To state one side of a window is enough.
static void read_window(const lab_call *call, wgf_attention_desc *desc) {
    bool has_left = has_attr(call, "window_left"), has_right = has_attr(call, "window_right");
    if (!has_left && !has_right) return;
    desc->with_window = 1;
    if (!has_left) desc->window_left = WGF_UNBOUNDED;
    if (!has_right) desc->window_right = WGF_UNBOUNDED;
}

static wgf_status read_scales(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    uint32_t *scalings[] = {&desc->q_scaling, &desc->k_scaling, &desc->v_scaling};
    uint64_t *strides[] = {desc->q_scales_strides, desc->k_scales_strides, desc->v_scales_strides};
    for (uint32_t slot = Q; slot <= V; slot++) {
        wgf_stored stored = wgf_attention_stored(desc, slot);
        WGF_TRY(lab_read_scales(call, &stored, strides[slot], error));
        *scalings[slot] = stored.scaling;
    }
    return WGF_OK;
}

// The greatest size that a tensor of BIAS's shape has on an axis, counted from the end.
static uint32_t score_size(const lab_call *call, uint32_t place) {
    uint64_t size =
        wgf_max(lab_from_end(&call->shapes[BIAS], place), lab_from_end(&call->shapes[WGF_ATTENTION_VISIBLE], place));
    size = wgf_max(size, lab_from_end(&call->shapes[WGF_ATTENTION_DROPOUT_BYTES], place));
    return (uint32_t)size;
}

// Where the tokens do not fix the sizes of those tensors, they themselves do. An axis of size 1 serves any length.
static void read_score_sizes(const lab_call *call, wgf_attention_desc *desc, lengths tokens) {
    if (!desc->max_seqs) desc->queries = tokens.queries;
    if (!desc->max_seqs && !desc->paging) desc->keys = tokens.keys;
    if (!desc->with_bias && !desc->with_visible && !desc->with_dropout_bytes) return;
    if (desc->max_seqs) {
        if (!desc->queries) desc->queries = score_size(call, 2);
        if (desc->queries == 1) desc->queries = tokens.queries;
    }
    if (desc->max_seqs || desc->paging) {
        if (!desc->keys) desc->keys = score_size(call, 1);
        if (desc->keys == 1) desc->keys = tokens.keys;
    }
}

// ---- Lengths that the host can see

static double room_of(const lab_call *call, uint32_t starts, uint32_t sequence, uint32_t capacity) {
    if (!call->given[starts]) return capacity;
    return fmax(fmin(lab_value(call, starts, sequence + 1), capacity) - fmax(lab_value(call, starts, sequence), 0), 0);
}

// A kernel stays within a bias that is too small for a sequence, but its result then means nothing.
static wgf_status check_covered(const lab_call *call, uint32_t slot, uint32_t sequence, double length, uint32_t covered,
                                wgf_error *error) {
    uint32_t scores = call->given[BIAS] ? BIAS : WGF_ATTENTION_VISIBLE;
    if (!call->given[scores] || length <= covered) return WGF_OK;
    return lab_invalid(call, error, "%s gives sequence %u a length of %.0f, but %s covers only %u",
                       lab_call_name(call, slot), sequence, length, lab_call_name(call, scores), covered);
}

static wgf_status check_length(const lab_call *call, uint32_t starts, uint32_t own, uint32_t sequence, double room,
                               double more, uint32_t covered, wgf_error *error) {
    WGF_TRY(lab_check_length(call, own, sequence, room - more, error));
    if (!call->given[own]) return check_covered(call, starts, sequence, room, covered, error);
    return check_covered(call, own, sequence, fmin(lab_value(call, own, sequence) + more, room), covered, error);
}

static wgf_status check_lengths(const lab_call *call, const wgf_attention_desc *desc, lengths tokens,
                                wgf_error *error) {
    enum { STARTS = WGF_ATTENTION_SEQ_STARTS, LAST_PAGE = WGF_ATTENTION_LAST_PAGE_LENGTHS };
    wgf_pages pages = wgf_attention_pages(desc);
    WGF_TRY(lab_check_pages(call, &pages, desc->new_keys, error));
    uint32_t kv_starts = desc->paging           ? WGF_ATTENTION_PAGE_STARTS
                         : desc->with_kv_starts ? WGF_ATTENTION_KV_STARTS
                                                : STARTS;
    bool has_lengths = desc->max_seqs || desc->paging || desc->with_q_lengths || desc->with_kv_lengths;
    for (uint32_t i = 0; has_lengths && i < pages.sequences; i++) {
        WGF_TRY(lab_check_span(call, STARTS, i, tokens.queries, error));
        WGF_TRY(lab_check_span(call, WGF_ATTENTION_KV_STARTS, i, tokens.keys, error));
        double keys = room_of(call, kv_starts, i, desc->paging ? desc->max_pages : tokens.keys);
        if (desc->paging) keys *= desc->page_size;
        if (call->given[LAST_PAGE] && keys > 0) keys -= fmax(desc->page_size - lab_value(call, LAST_PAGE, i), 0);
        WGF_TRY(check_length(call, STARTS, WGF_ATTENTION_Q_LENGTHS, i, room_of(call, STARTS, i, tokens.queries), 0,
                             desc->queries, error));
        WGF_TRY(check_length(call, kv_starts, WGF_ATTENTION_KV_LENGTHS, i, keys, desc->new_keys, desc->keys, error));
    }
    return WGF_OK;
}

// ---- The whole

static wgf_status read_sequences(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    if (call->given[WGF_ATTENTION_SEQ_STARTS]) {
        WGF_TRY(lab_count_sequences(call, WGF_ATTENTION_SEQ_STARTS, &desc->max_seqs, error));
        WGF_TRY(lab_expect(call, WGF_ATTENTION_KV_STARTS, call->shapes[WGF_ATTENTION_SEQ_STARTS], error));
    }
    if (!desc->max_seqs) desc->batch = (uint32_t)call->shapes[Q].sizes[0];
    wgf_pages pages = wgf_attention_pages(desc);
    WGF_TRY(lab_expect(call, WGF_ATTENTION_Q_LENGTHS, LAB_SHAPE(pages.sequences), error));
    WGF_TRY(lab_read_pages(call, &pages, error));
    desc->paging = pages.paging;
    desc->max_pages = pages.max_pages;
    return WGF_OK;
}

static wgf_status expect_options(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    uint64_t sequences = wgf_attention_sequences(desc);
    uint64_t channels = (uint64_t)desc->heads * desc->head_dim + (uint64_t)desc->kv_heads * desc->head_dim +
                        (uint64_t)desc->kv_heads * desc->value_dim;
    lab_shape scores = LAB_SHAPE(sequences, desc->heads, desc->queries, desc->keys);
    WGF_TRY(lab_expect(call, WGF_ATTENTION_QKV_BIAS, LAB_SHAPE(channels), error));
    WGF_TRY(lab_expect(call, WGF_ATTENTION_RANDOM, LAB_SHAPE(4), error));
    WGF_TRY(lab_expect(call, WGF_ATTENTION_SINKS, LAB_SHAPE(desc->heads), error));
    WGF_TRY(lab_expect_or_broadcast(call, WGF_ATTENTION_SLOPES, LAB_SHAPE(sequences, desc->heads), desc->slopes_strides,
                                    error));
    WGF_TRY(lab_expect_or_broadcast(call, WGF_ATTENTION_VISIBLE, scores, desc->visible_strides, error));
    return lab_expect_or_broadcast(call, BIAS, scores, desc->bias_strides, error);
}

wgf_status lab_attention_infer(lab_call *call, wgf_error *error) {
    wgf_attention_desc *desc = (wgf_attention_desc *)call->desc;
    lengths tokens = {0};
    WGF_TRY(read_sequences(call, desc, error));
    WGF_TRY(read_qkv(call, desc, &tokens, error));
    if (desc->max_seqs) desc->max_tokens = tokens.queries;
    if (desc->max_seqs && !desc->paging) desc->max_kv_tokens = tokens.keys;
    read_window(call, desc);
    read_score_sizes(call, desc, tokens);
    WGF_TRY(read_scales(call, desc, error));
    WGF_TRY(expect_options(call, desc, error));
    WGF_TRY(check_lengths(call, desc, tokens, error));
    call->shapes[WGF_ATTENTION_OUT] = arrange(desc, tokens.queries, desc->heads, desc->value_dim);
    call->shapes[WGF_ATTENTION_LSE] = with_batch(desc, LAB_SHAPE(desc->heads, tokens.queries));
    call->shapes[WGF_ATTENTION_DROPOUT_BYTES] =
        LAB_SHAPE(wgf_attention_sequences(desc), desc->heads, desc->queries, desc->keys);
    if (!desc->max_seqs) desc->batch = wgf_batch_field(desc->batch);
    return WGF_OK;
}

// The scores that a sequence's queries see, and the keys that any of them does. By custom a causal square counts half.
typedef struct visible {
    double scores, keys;
} visible;

static visible count_visible(const wgf_attention_desc *desc, lab_attention_sequence sequence) {
    wgf_attention_reach reach = wgf_attention_reach_of(desc);
    double queries = (double)sequence.queries.count, keys = (double)sequence.keys.count, area = 0;
    for (uint64_t row = 0; row < sequence.queries.count; row++) {
        double diagonal = (double)row + sequence.diagonal;
        double end = fmin(diagonal + reach.right + (reach.right == 0 ? 0.5 : 1), keys);
        area += fmax(end - fmax(diagonal - reach.left - desc->kept_keys, 0), 0);
    }
    double end = fmin(queries + sequence.diagonal + reach.right, keys);
    return (visible){area, queries > 0 ? fmax(end - fmax(sequence.diagonal - reach.left - desc->kept_keys, 0), 0) : 0};
}

static double token_bytes(const wgf_attention_desc *desc, uint32_t slot) {
    wgf_stored stored = wgf_attention_stored(desc, slot);
    stored.layout = WGF_CACHE_TOKENS_FIRST;
    uint64_t shape[WGF_MAX_RANK];
    wgf_stored_shape(&stored, shape);
    return (double)wgf_elements_bytes(stored.dtype, shape[2] * shape[3]);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_attention_desc *desc = inputs->desc;
    lab_work work = {0};
    for (uint32_t i = 0; i < wgf_attention_sequences(desc); i++) {
        lab_attention_sequence sequence = lab_attention_sequence_at(inputs, i);
        visible seen = count_visible(desc, sequence);
        work.flops += 2 * seen.scores * desc->heads * (desc->head_dim + desc->value_dim);
        work.bytes += (double)sequence.queries.count * (token_bytes(desc, Q) + token_bytes(desc, WGF_ATTENTION_OUT)) +
                      seen.keys * (token_bytes(desc, K) + token_bytes(desc, V));
    }
    for (uint32_t slot = WGF_ATTENTION_SEQ_STARTS; slot <= WGF_ATTENTION_DROPOUT_BYTES; slot++)
        work.bytes += lab_bytes(inputs, slot);
    return work;
}

const lab_op lab_attention_op = {&wgf_attention_op, lab_attention_infer, count, lab_attention_reference,
                                 1U << WGF_ATTENTION_LSE};
