// Attention's desc: its fields, its checks and its tensors.
#include "ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>

#define DESC wgf_attention_desc

enum { MAX_HEAD_DIM = 256, MAX_HEADS = 1 << 20 };
enum { BATCH = WGF_ATTENTION_AXIS_BATCH, KV_HEADS = WGF_ATTENTION_AXIS_KV_HEADS, QUERIES = WGF_ATTENTION_AXIS_QUERIES };

static const char *const layout_names[] = {"tokens_first", "heads_first", "packed_qkv", "packed_heads", NULL};
static const char *const mask_names[] = {"none", "causal", "causal_top_left", NULL};

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_RANGE_FIELD(heads, 1, MAX_HEADS),
    WGF_RANGE_FIELD(kv_heads, 0, MAX_HEADS),
    WGF_RANGE_FIELD(head_dim, 1, MAX_HEAD_DIM),
    WGF_RANGE_FIELD(value_dim, 0, MAX_HEAD_DIM),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(queries),
    WGF_SIZE_FIELD(keys),
    WGF_SIZE_FIELD(max_seqs),
    WGF_SIZE_FIELD(max_tokens),
    WGF_FLAG_FIELD(with_kv_starts),
    WGF_SIZE_FIELD(max_kv_tokens),
    WGF_ENUM_FIELD(layout, layout_names, 0, WGF_LAYOUT_PACKED_HEADS),
    WGF_ENUM_FIELD(mask, mask_names, 0, WGF_MASK_CAUSAL_TOP_LEFT),
    WGF_FLOAT_FIELD(scale),
    WGF_FLAG_FIELD(with_qkv_bias),
    WGF_FLAG_FIELD(with_bias),
    WGF_FLAG_FIELD(with_lse),
    WGF_STRIDES_FIELD(q_strides),
    WGF_STRIDES_FIELD(k_strides),
    WGF_STRIDES_FIELD(v_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(bias_strides),
    WGF_STRIDES_FIELD(lse_strides),
    WGF_STRIDES_FIELD(qkv_bias_strides),
    WGF_STRIDES_FIELD(seq_starts_strides),
    WGF_STRIDES_FIELD(kv_starts_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_ATTENTION_Q] = {.name = "q"},
    [WGF_ATTENTION_K] = {.name = "k"},
    [WGF_ATTENTION_V] = {.name = "v"},
    [WGF_ATTENTION_OUT] = {"out", .output = true},
    [WGF_ATTENTION_SEQ_STARTS] = {"seq_starts", .by_elements = true, .steers = true},
    [WGF_ATTENTION_KV_STARTS] = {"kv_starts", .by_elements = true, .steers = true},
    [WGF_ATTENTION_QKV_BIAS] = {.name = "qkv_bias"},
    [WGF_ATTENTION_BIAS] = {.name = "bias"},
    [WGF_ATTENTION_LSE] = {"lse", .output = true, .by_elements = true},
    {0},
};

// Refuses `field` unless it has the value that `reason` calls for.
static wgf_status require(const wgf_problem *problem, const char *field, uint32_t value, uint32_t wanted,
                          const char *reason, wgf_error *error) {
    if (value == wanted) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %" PRIu32 ", but must be %" PRIu32 " %s", field, value, wanted, reason);
}

#define REQUIRE(field, wanted, reason) WGF_TRY(require(problem, #field, d->field, wanted, reason, error))

static wgf_status check_lengths(const wgf_problem *problem, DESC *d, wgf_error *error) {
    if (d->max_seqs == 0) {
        d->batch = wgf_batch_size(d->batch);
        REQUIRE(max_tokens, 0, "without max_seqs");
        REQUIRE(with_kv_starts, 0, "without max_seqs");
        REQUIRE(max_kv_tokens, 0, "without max_seqs");
        return WGF_OK;
    }
    REQUIRE(batch, 0, "with max_seqs");
    if (!d->with_kv_starts) {
        if (!d->max_kv_tokens) d->max_kv_tokens = d->max_tokens;
        REQUIRE(max_kv_tokens, d->max_tokens, "(max_tokens) without kv_starts");
    }
    if (d->with_bias && d->max_tokens > 0 && d->max_kv_tokens > 0 && (d->queries == 0 || d->keys == 0)) {
        return wgf_invalid(problem, error,
                           "queries is %" PRIu32 " and keys %" PRIu32 ", but they must give the size of bias",
                           d->queries, d->keys);
    }
    return WGF_OK;
}

static wgf_status check_heads(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    if (d->heads % d->kv_heads != 0) {
        return wgf_invalid(problem, error, "kv_heads is %" PRIu32 ", which does not divide heads, %" PRIu32,
                           d->kv_heads, d->heads);
    }
    if (d->layout < WGF_LAYOUT_PACKED_QKV) return WGF_OK;
    if (d->layout == WGF_LAYOUT_PACKED_QKV) REQUIRE(value_dim, d->head_dim, "(head_dim) in layout packed_qkv");
    if (d->layout == WGF_LAYOUT_PACKED_HEADS) REQUIRE(kv_heads, d->heads, "(heads) in layout packed_heads");
    if (d->max_seqs == 0) REQUIRE(keys, d->queries, "(queries) in a packed layout");
    REQUIRE(max_kv_tokens, d->max_tokens, "(max_tokens) in a packed layout");
    return WGF_OK;
}

static wgf_tensor *declare_tokens(wgf_problem *problem, uint32_t slot, uint64_t tokens, uint64_t heads,
                                  uint64_t channels) {
    const DESC *d = problem->desc;
    uint64_t batch = d->max_seqs ? 1 : d->batch;
    if (d->layout != WGF_LAYOUT_HEADS_FIRST)
        return WGF_DECLARE(problem, slot, d->dtype, batch, tokens, heads, channels);
    wgf_tensor *tensor = WGF_DECLARE(problem, slot, d->dtype, batch, heads, tokens, channels);
    *tensor = wgf_tensor_swap(*tensor, 1, 2);
    return tensor;
}

// Makes Q, K and V consecutive slices of `packed`, along one axis.
static void unpack(wgf_problem *problem, wgf_tensor packed, uint32_t axis, uint64_t q, uint64_t k, uint64_t v) {
    problem->tensors[WGF_ATTENTION_Q] = wgf_tensor_slice(packed, axis, 0, q);
    problem->tensors[WGF_ATTENTION_K] = wgf_tensor_slice(packed, axis, q, k);
    problem->tensors[WGF_ATTENTION_V] = wgf_tensor_slice(packed, axis, q + k, v);
}

static void declare_inputs(wgf_problem *problem, const DESC *d, uint64_t queries, uint64_t keys) {
    if (d->layout == WGF_LAYOUT_PACKED_QKV) {
        wgf_tensor *packed = declare_tokens(problem, WGF_ATTENTION_Q, queries, d->heads + 2 * d->kv_heads, d->head_dim);
        unpack(problem, *packed, 2, d->heads, d->kv_heads, d->kv_heads);
    } else if (d->layout == WGF_LAYOUT_PACKED_HEADS) {
        wgf_tensor *packed =
            declare_tokens(problem, WGF_ATTENTION_Q, queries, d->heads, 2 * d->head_dim + d->value_dim);
        unpack(problem, *packed, 3, d->head_dim, d->head_dim, d->value_dim);
    } else {
        declare_tokens(problem, WGF_ATTENTION_Q, queries, d->heads, d->head_dim);
        declare_tokens(problem, WGF_ATTENTION_K, keys, d->kv_heads, d->head_dim);
        declare_tokens(problem, WGF_ATTENTION_V, keys, d->kv_heads, d->value_dim);
    }
}

static void declare_tensors(wgf_problem *problem, const DESC *d) {
    bool varies = d->max_seqs > 0;
    uint64_t batch = varies ? 1 : d->batch;
    uint64_t queries = varies ? d->max_tokens : d->queries;
    declare_inputs(problem, d, queries, varies ? d->max_kv_tokens : d->keys);
    declare_tokens(problem, WGF_ATTENTION_OUT, queries, d->heads, d->value_dim);
    if (varies) WGF_DECLARE(problem, WGF_ATTENTION_SEQ_STARTS, WGF_I32, d->max_seqs + 1);
    if (d->with_kv_starts) WGF_DECLARE(problem, WGF_ATTENTION_KV_STARTS, WGF_I32, d->max_seqs + 1);
    if (d->with_qkv_bias) {
        WGF_DECLARE(problem, WGF_ATTENTION_QKV_BIAS, d->dtype,
                    (uint64_t)d->heads * d->head_dim + (uint64_t)d->kv_heads * (d->head_dim + d->value_dim));
    }
    if (d->with_bias) {
        WGF_DECLARE(problem, WGF_ATTENTION_BIAS, d->dtype, varies ? d->max_seqs : batch, d->heads, d->queries, d->keys);
    }
    if (d->with_lse) WGF_DECLARE(problem, WGF_ATTENTION_LSE, WGF_F32, batch, d->heads, queries);

    // Only the GPU knows where sequences of variable length end, so their tokens cannot be cut apart. Their bias can.
    uint8_t by_batch = varies ? 0 : BATCH;
    uint8_t by_query = varies ? 0 : QUERIES;
    wgf_problem_axis(problem, BATCH, varies ? d->max_seqs : batch);
    wgf_problem_axis(problem, KV_HEADS, d->kv_heads);
    wgf_problem_axis(problem, QUERIES, queries);
    wgf_tensor *tensors = problem->tensors;
    WGF_FOLLOW(&tensors[WGF_ATTENTION_Q], by_batch, by_query, KV_HEADS);
    WGF_FOLLOW(&tensors[WGF_ATTENTION_OUT], by_batch, by_query, KV_HEADS);
    WGF_FOLLOW(&tensors[WGF_ATTENTION_K], by_batch, 0, KV_HEADS);
    WGF_FOLLOW(&tensors[WGF_ATTENTION_V], by_batch, 0, KV_HEADS);
    WGF_FOLLOW(&tensors[WGF_ATTENTION_BIAS], BATCH, KV_HEADS, by_query);
    WGF_FOLLOW(&tensors[WGF_ATTENTION_LSE], by_batch, KV_HEADS, by_query);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->kv_heads) d->kv_heads = d->heads;
    if (!d->value_dim) d->value_dim = d->head_dim;
    if (d->scale == 0) d->scale = (float)(1 / sqrt(d->head_dim));
    WGF_TRY(check_lengths(problem, d, error));
    WGF_TRY(check_heads(problem, d, error));
    declare_tensors(problem, d);
    return WGF_OK;
}

static const wgf_variant *const variants[] = {&wgf_attention_matrix, &wgf_attention_tiled, &wgf_attention_plain, NULL};

const wgf_op wgf_attention_op = {"attention", WGF_OP_ATTENTION, sizeof(DESC), fields, slots, describe, variants};
