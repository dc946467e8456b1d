// Attention's desc from its tensors. They have the shapes of the public header, except that variable lengths drop the
// batch axis, and that a packed Q may show its three parts as an axis: [..., 3, heads, D] or [..., heads, 3, D].
#include "lab/op.h"

#include <wgflash/ops/attention.h>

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
    static const char *const forms[2][2] = {{"[batch, tokens, heads, channels]", "[batch, heads, tokens, channels]"},
                                            {"[tokens, heads, channels]", "[heads, tokens, channels]"}};
    bool heads_first = desc->layout == WGF_LAYOUT_HEADS_FIRST;
    uint32_t rank = desc->max_seqs ? 3 : 4, token_place = heads_first ? 2 : 3, head_place = heads_first ? 3 : 2;
    for (uint32_t slot = Q; slot <= V; slot++)
        WGF_TRY(lab_need(call, slot, rank, rank, forms[desc->max_seqs != 0][heads_first], error));
    const lab_shape *q = &call->shapes[Q], *k = &call->shapes[K];
    *tokens = (lengths){lab_from_end(q, token_place), lab_from_end(k, token_place)};
    if (desc->max_seqs && !desc->with_kv_starts) tokens->keys = tokens->queries;
    desc->heads = lab_from_end(q, head_place);
    desc->kv_heads = lab_from_end(k, head_place);
    desc->head_dim = lab_from_end(q, 1);
    desc->value_dim = lab_from_end(&call->shapes[V], 1);
    if (!desc->kv_heads || !desc->value_dim) return lab_wrong_shape(call, V, "of at least one head and channel", error);
    WGF_TRY(lab_expect(call, K, arrange(desc, tokens->keys, desc->kv_heads, desc->head_dim), error));
    return lab_expect(call, V, arrange(desc, tokens->keys, desc->kv_heads, desc->value_dim), error);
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

// A kernel stays within a bias that is too small for a sequence, but its result then means nothing.
static wgf_status check_bias_covers(const lab_call *call, uint32_t starts, uint32_t capacity, uint32_t covered,
                                    wgf_error *error) {
    for (uint32_t i = 0; call->given[BIAS] && i + 1 < call->shapes[starts].sizes[0]; i++) {
        double length = fmin(lab_value(call, starts, i + 1), capacity) - fmax(lab_value(call, starts, i), 0);
        if (length <= covered) continue;
        return lab_invalid(call, error, "%s gives sequence %u a length of %.0f, but %s covers only %u",
                           lab_call_name(call, starts), i, length, lab_call_name(call, BIAS), covered);
    }
    return WGF_OK;
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    wgf_attention_desc *desc = (wgf_attention_desc *)call->desc;
    lengths tokens = {0};
    if (call->given[WGF_ATTENTION_SEQ_STARTS]) {
        WGF_TRY(lab_count_sequences(call, WGF_ATTENTION_SEQ_STARTS, &desc->max_seqs, error));
        WGF_TRY(lab_expect(call, WGF_ATTENTION_KV_STARTS, call->shapes[WGF_ATTENTION_SEQ_STARTS], error));
    }
    if (!desc->max_seqs) desc->batch = (uint32_t)call->shapes[Q].sizes[0];
    WGF_TRY(read_qkv(call, desc, &tokens, error));
    if (desc->max_seqs) {
        desc->max_tokens = tokens.queries;
        if (desc->with_kv_starts) desc->max_kv_tokens = tokens.keys;
        // These only size the bias. An axis of size 1 serves any length.
        if (desc->with_bias && !desc->queries) desc->queries = lab_from_end(&call->shapes[BIAS], 2);
        if (desc->with_bias && !desc->keys) desc->keys = lab_from_end(&call->shapes[BIAS], 1);
        if (desc->queries == 1) desc->queries = tokens.queries;
        if (desc->keys == 1) desc->keys = tokens.keys;
        uint32_t kv_starts = desc->with_kv_starts ? WGF_ATTENTION_KV_STARTS : WGF_ATTENTION_SEQ_STARTS;
        WGF_TRY(check_bias_covers(call, WGF_ATTENTION_SEQ_STARTS, tokens.queries, desc->queries, error));
        WGF_TRY(check_bias_covers(call, kv_starts, tokens.keys, desc->keys, error));
    } else {
        desc->queries = tokens.queries;
        desc->keys = tokens.keys;
    }
    call->shapes[WGF_ATTENTION_OUT] = arrange(desc, tokens.queries, desc->heads, desc->value_dim);
    call->shapes[WGF_ATTENTION_LSE] = with_batch(desc, LAB_SHAPE(desc->heads, tokens.queries));

    uint64_t channels = (uint64_t)desc->heads * desc->head_dim + (uint64_t)desc->kv_heads * desc->head_dim +
                        (uint64_t)desc->kv_heads * desc->value_dim;
    WGF_TRY(lab_expect(call, WGF_ATTENTION_QKV_BIAS, LAB_SHAPE(channels), error));
    lab_shape scores = LAB_SHAPE(desc->max_seqs ? desc->max_seqs : desc->batch, desc->heads, desc->queries, desc->keys);
    if (!desc->max_seqs) desc->batch = wgf_batch_field(desc->batch);
    return lab_expect_or_broadcast(call, BIAS, scores, desc->bias_strides, error);
}

// The area of the scores that the mask leaves: half of a square, by custom.
static double visible_area(uint32_t mask, double queries, double keys) {
    if (mask == WGF_MASK_NONE) return queries * keys;
    double triangle = pow(fmin(queries, keys), 2) / 2;
    bool only_triangle = mask == WGF_MASK_CAUSAL ? queries > keys : keys > queries;
    return only_triangle ? triangle : queries * keys - triangle;
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_attention_desc *desc = inputs->desc;
    double area = desc->batch * visible_area(desc->mask, desc->queries, desc->keys);
    double queries = (double)desc->batch * desc->queries, keys = (double)desc->batch * desc->keys;
    uint32_t kv_starts = desc->with_kv_starts ? WGF_ATTENTION_KV_STARTS : WGF_ATTENTION_SEQ_STARTS;
    for (uint32_t i = 0; i < desc->max_seqs; i++) {
        double own_queries = (double)lab_sequence(inputs, WGF_ATTENTION_SEQ_STARTS, i, desc->max_tokens).count;
        double own_keys = (double)lab_sequence(inputs, kv_starts, i, desc->max_kv_tokens).count;
        area += visible_area(desc->mask, own_queries, own_keys);
        queries += own_queries;
        keys += own_keys;
    }
    double channels = desc->head_dim + desc->value_dim;
    double bytes = (queries * desc->heads + keys * desc->kv_heads) * channels * wgf_dtype_bytes(desc->dtype);
    for (uint32_t slot = WGF_ATTENTION_SEQ_STARTS; slot <= WGF_ATTENTION_LSE; slot++)
        bytes += lab_bytes(inputs, slot);
    return (lab_work){2 * area * desc->heads * channels, bytes};
}

const lab_op lab_attention_op = {&wgf_attention_op, infer, count, lab_attention_reference, 1U << WGF_ATTENTION_LSE};
