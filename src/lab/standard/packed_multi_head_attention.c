// com.microsoft.PackedMultiHeadAttention: self-attention over sequences stored end to end.
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/attention.h>

enum {
    QUERY = WGF_ATTENTION_Q,
    KEY = WGF_ATTENTION_K,
    VALUE = WGF_ATTENTION_V,
    STARTS = WGF_ATTENTION_SEQ_STARTS,
    // Only its shape matters: with padding on the right alone, its values follow from the offsets.
    TOKEN_OFFSET = WGF_MAX_SLOTS - 1,
};

_Static_assert((int)TOKEN_OFFSET > (int)WGF_ATTENTION_V_SCALES, "token_offset needs a slot past attention's own");

static const lab_port ports[] = {
    {"query", QUERY, false},
    {"key", KEY, false},
    {"value", VALUE, false},
    {"bias", WGF_ATTENTION_QKV_BIAS, false},
    {"token_offset", TOKEN_OFFSET, false},
    {"cumulative_sequence_length", STARTS, false},
    {"attention_bias", WGF_ATTENTION_BIAS, false},
    {"output", WGF_ATTENTION_OUT, true},
    {0},
};

typedef struct attributes {
    uint32_t num_heads;
    float scale;
    float mask_filter_value; // in the schema, but without effect in ONNX Runtime too
} attributes;

#define DESC attributes
static const wgf_field fields[] = {
    WGF_RANGE_FIELD(num_heads, 1, WGF_MAX_SIZE), WGF_FLOAT_FIELD(scale), WGF_FLOAT_FIELD(mask_filter_value), {0}};

static wgf_status read_packed(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    if (call->given[KEY] || call->given[VALUE]) {
        return lab_invalid(call, error, "%s is given, but a query of rank 4 already holds the keys and values",
                           lab_call_name(call, call->given[KEY] ? KEY : VALUE));
    }
    desc->layout = WGF_LAYOUT_PACKED_HEADS;
    desc->head_dim = desc->value_dim = lab_from_end(&call->shapes[QUERY], 1);
    return lab_expect(call, QUERY, LAB_SHAPE(desc->max_tokens, desc->heads, 3, desc->head_dim), error);
}

static wgf_status read_head_size(const lab_call *call, uint32_t slot, uint32_t heads, uint32_t *size,
                                 wgf_error *error) {
    WGF_TRY(lab_need(call, slot, 2, 2, "[tokens, num_heads * head size]", error));
    uint32_t width = lab_from_end(&call->shapes[slot], 1);
    *size = width / heads;
    if (width > 0 && width % heads == 0) return WGF_OK;
    return lab_invalid(call, error, "%s has width %u, which is not a positive multiple of num_heads, %u",
                       lab_call_name(call, slot), width, heads);
}

static wgf_status read_separate(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    WGF_TRY(lab_need(call, QUERY, 2, 2, "[tokens, num_heads * head size] or [tokens, num_heads, 3, head size]", error));
    WGF_TRY(read_head_size(call, QUERY, desc->heads, &desc->head_dim, error));
    WGF_TRY(lab_need(call, KEY, 2, 2, lab_shape_text(&call->shapes[QUERY]).text, error));
    WGF_TRY(lab_expect(call, KEY, call->shapes[QUERY], error));
    WGF_TRY(read_head_size(call, VALUE, desc->heads, &desc->value_dim, error));
    return lab_expect(call, VALUE, LAB_SHAPE(desc->max_tokens, call->shapes[VALUE].sizes[1]), error);
}

// The kernels would clamp wrong offsets. These are on the host, so they can be refused instead.
static wgf_status check_offsets(const lab_call *call, const wgf_attention_desc *desc, uint32_t padded_length,
                                wgf_error *error) {
    const lab_tensor *starts = call->given[STARTS];
    double previous = 0;
    for (uint32_t i = 0; i <= desc->max_seqs; i++) {
        double start = lab_value(call, STARTS, i);
        if (i == 0 && start != 0) return lab_invalid(call, error, "%s starts at %.0f, not 0", starts->name, start);
        if (start < previous) {
            return lab_invalid(call, error, "%s falls from %.0f to %.0f at index %u", starts->name, previous, start, i);
        }
        if (start - previous > padded_length) {
            return lab_invalid(call, error, "%s gives sequence %u a length of %.0f, but %s pads to only %u",
                               starts->name, i - 1, start - previous, lab_call_name(call, TOKEN_OFFSET), padded_length);
        }
        previous = start;
    }
    if (previous == desc->max_tokens) return WGF_OK;
    return lab_invalid(call, error, "%s ends at %.0f, but there are %u tokens", starts->name, previous,
                       desc->max_tokens);
}

static wgf_status read_sequences(const lab_call *call, wgf_attention_desc *desc, wgf_error *error) {
    WGF_TRY(lab_need(call, TOKEN_OFFSET, 2, 2, "[sequences, padded length]", error));
    if (call->given[TOKEN_OFFSET]->dtype != WGF_I32) {
        return lab_invalid(call, error, "%s is %s, but must be i32", lab_call_name(call, TOKEN_OFFSET),
                           wgf_dtype_names[call->given[TOKEN_OFFSET]->dtype]);
    }
    uint32_t sequences = lab_from_end(&call->shapes[TOKEN_OFFSET], 2);
    uint32_t padded_length = lab_from_end(&call->shapes[TOKEN_OFFSET], 1);
    WGF_TRY(lab_expect(call, STARTS, LAB_SHAPE(sequences + 1), error));
    WGF_TRY(lab_count_sequences(call, STARTS, &desc->max_seqs, error));
    WGF_TRY(check_offsets(call, desc, padded_length, error));
    if (!desc->with_bias) return WGF_OK;

    const lab_shape *bias = &call->shapes[WGF_ATTENTION_BIAS];
    if (bias->rank != 4 || bias->sizes[2] != padded_length || bias->sizes[3] != padded_length) {
        return lab_wrong_shape(call, WGF_ATTENTION_BIAS,
                               "[sequences or 1, num_heads or 1, padded length, padded length]", error);
    }
    desc->queries = desc->keys = padded_length;
    lab_shape whole = LAB_SHAPE(sequences, desc->heads, padded_length, padded_length);
    return lab_expect_or_broadcast(call, WGF_ATTENTION_BIAS, whole, desc->bias_strides, error);
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    attributes attrs = {0};
    WGF_TRY(lab_read_attrs(call->source, fields, &attrs, error));
    if (attrs.num_heads == 0) return lab_invalid(call, error, "the option %s is missing", "num_heads");

    wgf_attention_desc *desc = (wgf_attention_desc *)call->desc;
    desc->heads = attrs.num_heads;
    desc->scale = attrs.scale;
    desc->max_tokens = (uint32_t)call->shapes[QUERY].sizes[0];
    WGF_TRY(call->shapes[QUERY].rank == 4 ? read_packed(call, desc, error) : read_separate(call, desc, error));
    uint64_t width = (uint64_t)desc->heads * desc->head_dim, value_width = (uint64_t)desc->heads * desc->value_dim;
    WGF_TRY(lab_expect(call, WGF_ATTENTION_QKV_BIAS, LAB_SHAPE(2 * width + value_width), error));
    call->shapes[WGF_ATTENTION_OUT] = LAB_SHAPE(desc->max_tokens, value_width);
    return read_sequences(call, desc, error);
}

const lab_standard lab_packed_multi_head_attention_standards[] = {
    {"com.microsoft.PackedMultiHeadAttention", &lab_attention_op, ports, infer}, {0}};
