// ai.onnx.Attention, to opset 25: its tensors and attributes, and the steps that compute it.
#include "ops/attention/attention.h"

#include "base/sizes.h"
#include "lab/attrs.h"
#include "lab/cache.h"
#include "lab/standard/attention/desc.h"

#include <string.h>

enum { BATCH, HEADS, TOKENS, CHANNELS };
enum { MOST_CHANNELS = 256 };

static const wgf_slot slots[] = {
    [Q] = {.name = "Q"},
    [K] = {.name = "K"},
    [V] = {.name = "V"},
    [MASK] = {.name = "attn_mask"},
    [PAST_KEY] = {.name = "past_key"},
    [PAST_VALUE] = {.name = "past_value"},
    [NONPAD] = {.name = "nonpad_kv_seqlen"},
    [Y] = {"Y", .output = true},
    [PRESENT_KEY] = {"present_key", .output = true},
    [PRESENT_VALUE] = {"present_value", .output = true},
    [SCORES] = {"qk_matmul_output", .output = true},
    {0},
};

typedef struct attributes {
    uint32_t is_causal, q_num_heads, kv_num_heads;
    float scale, softcap;
    float left_window_size, right_window_size;         // floats, since no other field can be -1
    uint32_t qk_matmul_output_mode, softmax_precision; // without effect: the softmax is always in f32
} attributes;

#define DESC attributes
static const wgf_field fields[] = {
    WGF_FLAG_FIELD(is_causal),
    WGF_RANGE_FIELD(q_num_heads, 1, WGF_MAX_SIZE),
    WGF_RANGE_FIELD(kv_num_heads, 1, WGF_MAX_SIZE),
    WGF_FLOAT_FIELD(scale),
    WGF_FLOAT_FIELD(softcap),
    WGF_FLOAT_FIELD(left_window_size),
    WGF_FLOAT_FIELD(right_window_size),
    WGF_RANGE_FIELD(qk_matmul_output_mode, 0, 3),
    WGF_RANGE_FIELD(softmax_precision, 0, 16),
    {0},
};

#define SKIP(call, error, reason) wgf_fail(error, WGF_UNSUPPORTED, "%s: %s", (call)->source->op, reason)

// ---- Tensors

static bool has_tokens_first(const onnx_attention *desc, uint32_t slot) {
    return desc->is_3d && (slot <= V || slot == Y);
}

// Makes a slot present, and returns the shape that a case gives it.
static lab_shape set_tensor(onnx_attention *desc, uint32_t slot, uint32_t dtype, lab_shape shape) {
    const uint64_t *n = shape.sizes;
    bool tokens_first = has_tokens_first(desc, slot);
    uint64_t head = n[CHANNELS] * (tokens_first ? 1 : n[TOKENS]), token = n[CHANNELS] * (tokens_first ? n[HEADS] : 1);
    desc->tensors[slot] = (wgf_tensor){.dtype = dtype,
                                       .rank = 4,
                                       .shape = {n[BATCH], n[HEADS], n[TOKENS], n[CHANNELS]},
                                       .strides = {n[HEADS] * n[TOKENS] * n[CHANNELS], head, token, 1}};
    return tokens_first ? LAB_SHAPE(n[BATCH], n[TOKENS], token) : shape;
}

static wgf_status read_new(const lab_call *call, onnx_attention *desc, uint32_t slot, uint32_t heads,
                           wgf_error *error) {
    const char *form = desc->is_3d ? "[batch, tokens, heads * head size]" : "[batch, heads, tokens, head size]";
    WGF_TRY(lab_need(call, slot, 4 - desc->is_3d, 4 - desc->is_3d, form, error));
    lab_shape shape = call->shapes[slot];
    if (desc->is_3d && shape.sizes[2] % heads != 0) {
        return lab_invalid(call, error, "%s has width %u, which is not a multiple of its heads, %u",
                           lab_call_name(call, slot), lab_from_end(&shape, 1), heads);
    }
    if (desc->is_3d) shape = LAB_SHAPE(shape.sizes[0], heads, shape.sizes[1], shape.sizes[2] / heads);
    if (!shape.sizes[HEADS] || !shape.sizes[CHANNELS])
        return lab_wrong_shape(call, slot, "of at least one head and channel", error);
    if (shape.sizes[CHANNELS] > MOST_CHANNELS) return SKIP(call, error, "attention takes heads of up to 256 channels");
    if (!wgf_dtype_is_float(call->given[slot]->dtype)) {
        return lab_invalid(call, error, "%s is %s, but must be f32, f16 or bf16", lab_call_name(call, slot),
                           wgf_dtype_names[call->given[slot]->dtype]);
    }
    set_tensor(desc, slot, call->given[slot == V ? V : Q]->dtype, shape);
    return WGF_OK;
}

static wgf_status read_qkv(lab_call *call, onnx_attention *desc, const attributes *attrs, wgf_error *error) {
    desc->is_3d = call->shapes[Q].rank == 3;
    if (desc->is_3d && (!attrs->q_num_heads || !attrs->kv_num_heads))
        return lab_invalid(call, error, "%s has 3 axes, so q_num_heads and kv_num_heads are needed",
                           lab_call_name(call, Q));
    for (uint32_t slot = Q; slot <= V; slot++) {
        uint32_t heads = slot == Q ? attrs->q_num_heads : attrs->kv_num_heads;
        WGF_TRY(read_new(call, desc, slot, heads, error));
        if (heads && heads != desc->tensors[slot].shape[HEADS])
            return lab_wrong_shape(call, slot, "of the heads that q_num_heads and kv_num_heads give", error);
    }
    const uint64_t *q = desc->tensors[Q].shape, *k = desc->tensors[K].shape, *v = desc->tensors[V].shape;
    if (k[BATCH] != q[BATCH] || k[CHANNELS] != q[CHANNELS])
        return lab_wrong_shape(call, K, "of Q's batch and head size", error);
    if (memcmp(k, v, CHANNELS * sizeof *k) != 0)
        return lab_wrong_shape(call, V, "of K's batch, heads and tokens", error);
    call->shapes[Y] =
        set_tensor(desc, Y, desc->tensors[Q].dtype, LAB_SHAPE(q[BATCH], q[HEADS], q[TOKENS], v[CHANNELS]));
    return WGF_OK;
}

static wgf_status read_past(lab_call *call, onnx_attention *desc, wgf_error *error) {
    bool has_past = call->given[PAST_KEY] || call->given[PAST_VALUE];
    if (!has_past && !call->given[PRESENT_KEY] && !call->given[PRESENT_VALUE]) return WGF_OK;
    uint64_t past = has_past ? lab_from_end(&call->shapes[PAST_KEY], 2) : 0;
    for (uint32_t is_value = 0; is_value < 2; is_value++) {
        const wgf_tensor *added = &desc->tensors[K + is_value];
        lab_shape shape = LAB_SHAPE(added->shape[BATCH], added->shape[HEADS], past, added->shape[CHANNELS]);
        if (has_past) {
            WGF_TRY(lab_need(call, PAST_KEY + is_value, 4, 4, "[batch, kv heads, past tokens, head size]", error));
            WGF_TRY(lab_expect(call, PAST_KEY + is_value, set_tensor(desc, PAST_KEY + is_value, added->dtype, shape),
                               error));
        }
        shape.sizes[TOKENS] += added->shape[TOKENS];
        call->shapes[PRESENT_KEY + is_value] = set_tensor(desc, PRESENT_KEY + is_value, added->dtype, shape);
    }
    return WGF_OK;
}

// Keys past the end of a short mask are hidden, so attention is not shown them at all.
static wgf_status read_mask(const lab_call *call, onnx_attention *desc, wgf_error *error) {
    wgf_attention_desc *a = &desc->attention;
    if (!call->given[MASK]) return WGF_OK;
    uint32_t dtype = call->given[MASK]->dtype;
    if (dtype != WGF_U8 && !wgf_dtype_is_float(dtype)) return SKIP(call, error, "attention takes no mask of integers");
    const lab_shape *given = &call->shapes[MASK];
    WGF_TRY(lab_need(call, MASK, 1, 4, "[batch, heads, queries, keys], or the last of those axes", error));
    a->keys = (uint32_t)wgf_min(a->keys, lab_from_end(given, 1));
    a->with_visible = dtype == WGF_U8;
    a->with_bias = !a->with_visible;
    a->bias_dtype = a->with_bias ? dtype : 0;
    uint64_t *strides = a->with_bias ? a->bias_strides : a->visible_strides;
    lab_shape whole = LAB_SHAPE(desc->tensors[Q].shape[BATCH], a->heads, a->queries, a->keys);
    WGF_TRY(lab_expect_or_broadcast(call, MASK, whole, strides, error));
    set_tensor(
        desc, MASK, dtype,
        LAB_SHAPE(lab_from_end(given, 4), lab_from_end(given, 3), lab_from_end(given, 2), lab_from_end(given, 1)));
    for (uint32_t axis = 0; axis < WGF_MAX_RANK; axis++) {
        if (strides[axis] == WGF_BROADCAST) desc->tensors[MASK].strides[axis] = 0;
    }
    return WGF_OK;
}

static wgf_status read_lengths(const lab_call *call, onnx_attention *desc, wgf_error *error) {
    if (!call->given[NONPAD]) return WGF_OK;
    if (call->given[PAST_KEY])
        return lab_invalid(call, error, "%s and past_key exclude each other", lab_call_name(call, NONPAD));
    uint64_t batch = desc->tensors[Q].shape[BATCH];
    WGF_TRY(lab_expect(call, NONPAD, LAB_SHAPE(batch), error));
    desc->tensors[NONPAD] = (wgf_tensor){.dtype = WGF_I32, .rank = 1, .shape = {batch}, .strides = {1}};
    desc->attention.with_kv_lengths = 1;
    for (uint32_t sequence = 0; sequence < batch; sequence++)
        WGF_TRY(lab_check_length(call, NONPAD, sequence, desc->attention.keys, error));
    return WGF_OK;
}

// ---- Attributes

static wgf_status read_window(const lab_call *call, const char *name, float size, uint32_t *side, wgf_error *error) {
    if (size < -1 || size != floorf(size))
        return lab_invalid(call, error, "%s is %g, but must be a whole number from -1 up", name, size);
    *side = size < 0 || size >= WGF_UNBOUNDED ? WGF_UNBOUNDED : (uint32_t)size;
    return WGF_OK;
}

static wgf_status read_options(const lab_call *call, onnx_attention *desc, const attributes *attrs, wgf_error *error) {
    wgf_attention_desc *a = &desc->attention;
    if (attrs->scale == 0) return SKIP(call, error, "attention takes a scale of 0 for the default");
    a->scale = isnan(attrs->scale) ? 0 : attrs->scale;
    a->soft_cap = fmaxf(attrs->softcap, 0);
    // The first query comes after the past; or with lengths, the last is at the last key.
    a->query_offset = (uint32_t)desc->tensors[PAST_KEY].shape[TOKENS];
    if (a->with_kv_lengths) {
        a->mask = attrs->is_causal ? WGF_MASK_CAUSAL : WGF_MASK_NONE;
    } else {
        a->mask = attrs->is_causal ? WGF_MASK_CAUSAL_TOP_LEFT : WGF_MASK_NONE_TOP_LEFT;
    }
    a->with_window = attrs->left_window_size != -1 || attrs->right_window_size != -1;
    if (!a->with_window) return WGF_OK;
    WGF_TRY(read_window(call, "left_window_size", attrs->left_window_size, &a->window_left, error));
    return read_window(call, "right_window_size", attrs->right_window_size, &a->window_right, error);
}

// ---- Steps

// Copies one part of the present, from its token `first` on.
static void add_copy(lab_call *call, onnx_attention *desc, uint32_t part, uint32_t present, uint64_t first) {
    const wgf_tensor *x = &desc->tensors[part], *out = &desc->tensors[present];
    if (!x->dtype || !out->dtype || wgf_tensor_elements(x) == 0) return;
    wgf_copy_desc *copy = &desc->copies[call->step_count];
    *copy = (wgf_copy_desc){.base = {sizeof *copy, WGF_OP_COPY},
                            .dtype = x->dtype,
                            .batch = (uint32_t)x->shape[BATCH],
                            .planes = (uint32_t)x->shape[HEADS],
                            .rows = (uint32_t)x->shape[TOKENS],
                            .columns = (uint32_t)x->shape[CHANNELS],
                            .x_outer_strides = {x->strides[BATCH], x->strides[HEADS]},
                            .x_strides = {x->strides[TOKENS]},
                            .out_outer_strides = {out->strides[BATCH], out->strides[HEADS]}};
    uint64_t offset = wgf_elements_bytes(x->dtype, first * out->strides[TOKENS]);
    call->steps[call->step_count++] =
        (lab_step){&copy->base, {[WGF_COPY_X] = {true, part, 0}, [WGF_COPY_OUT] = {true, present, offset}}};
}

static void add_steps(lab_call *call, onnx_attention *desc) {
    for (uint32_t is_value = 0; is_value < 2; is_value++) {
        add_copy(call, desc, PAST_KEY + is_value, PRESENT_KEY + is_value, 0);
        add_copy(call, desc, K + is_value, PRESENT_KEY + is_value, desc->attention.query_offset);
    }
    wgf_attention_desc *a = &desc->attention;
    uint32_t keys = call->given[PAST_KEY] ? PRESENT_KEY : K;
    const uint32_t sources[] = {
        [WGF_ATTENTION_Q] = Q, [WGF_ATTENTION_K] = keys, [WGF_ATTENTION_V] = keys + 1, [WGF_ATTENTION_OUT] = Y};
    uint64_t *strides[] = {a->q_strides, a->k_strides, a->v_strides, a->out_strides};
    lab_step *step = &call->steps[call->step_count++];
    step->desc = &a->base;
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_OUT; slot++) {
        step->arguments[slot] = (lab_argument){true, sources[slot], 0};
        memcpy(strides[slot], desc->tensors[sources[slot]].strides, sizeof a->q_strides);
    }
    step->arguments[mask_slot(desc)] = (lab_argument){call->given[MASK] != NULL, MASK, 0};
    step->arguments[WGF_ATTENTION_KV_LENGTHS] = (lab_argument){a->with_kv_lengths, NONPAD, 0};
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    onnx_attention *desc = (onnx_attention *)call->desc;
    attributes attrs = {.scale = NAN, .left_window_size = -1, .right_window_size = -1};
    WGF_TRY(lab_read_attrs(call->source, fields, &attrs, error));
    if (call->given[SCORES])
        return SKIP(call, error, "qk_matmul_output is wanted, but fused attention never stores its scores");
    WGF_TRY(read_qkv(call, desc, &attrs, error));
    WGF_TRY(read_past(call, desc, error));
    const wgf_tensor *q = &desc->tensors[Q], *v = &desc->tensors[V];
    desc->attention = (wgf_attention_desc){
        .base = {sizeof(wgf_attention_desc), WGF_OP_ATTENTION},
        .layout = WGF_LAYOUT_HEADS_FIRST,
        .dtype = q->dtype,
        .v_dtype = v->dtype,
        .batch = wgf_batch_field((uint32_t)q->shape[BATCH]),
        .heads = (uint32_t)q->shape[HEADS],
        .kv_heads = (uint32_t)v->shape[HEADS],
        .queries = (uint32_t)q->shape[TOKENS],
        .keys = (uint32_t)(desc->tensors[PAST_KEY].shape[TOKENS] + v->shape[TOKENS]),
        .head_dim = (uint32_t)q->shape[CHANNELS],
        .value_dim = (uint32_t)v->shape[CHANNELS],
    };
    WGF_TRY(read_mask(call, desc, error));
    WGF_TRY(read_lengths(call, desc, error));
    WGF_TRY(read_options(call, desc, &attrs, error));
    add_steps(call, desc);
    return WGF_OK;
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    onnx_attention *desc = problem->desc;
    wgf_problem attention;
    WGF_TRY(wgf_problem_init(&attention, &wgf_attention_op, &desc->attention.base, error));
    desc->settled = *(const wgf_attention_desc *)attention.desc;
    wgf_problem_free(&attention);
    for (uint32_t slot = 0; slot < SLOT_COUNT; slot++) {
        wgf_tensor tensor = desc->tensors[slot];
        if (has_tokens_first(desc, slot)) tensor = wgf_tensor_swap(tensor, HEADS, TOKENS);
        if (tensor.dtype) wgf_problem_declare(problem, slot, tensor.dtype, tensor.shape, tensor.rank);
    }
    return WGF_OK;
}

// It has attention's name and variants, so that those can be forced.
static const wgf_field no_fields[] = {{0}};
static const wgf_op core = {"attention", WGF_OP_ATTENTION, sizeof(onnx_attention), no_fields,
                            slots,       describe,         wgf_attention_variants};
static const lab_op op = {.core = &core, .count = lab_onnx_attention_count, .reference = lab_onnx_attention_reference};

const lab_standard lab_attention_standards[] = {{"ai.onnx.Attention", &op, NULL, infer}, {0}};
