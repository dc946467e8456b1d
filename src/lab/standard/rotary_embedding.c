// ai.onnx.RotaryEmbedding: rope from tables.
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/rope.h>

enum { X = WGF_ROPE_X, POSITIONS = WGF_ROPE_POSITIONS };

static const lab_port ports[] = {
    {"X", X, false},
    {"cos_cache", WGF_ROPE_COS, false},
    {"sin_cache", WGF_ROPE_SIN, false},
    {"position_ids", POSITIONS, false},
    {"Y", WGF_ROPE_OUT, true},
    {0},
};

typedef struct attributes {
    uint32_t interleaved, num_heads, rotary_embedding_dim;
} attributes;

#define DESC attributes
static const wgf_field fields[] = {
    WGF_FLAG_FIELD(interleaved), WGF_SIZE_FIELD(num_heads), WGF_SIZE_FIELD(rotary_embedding_dim), {0}};

// The kernel would clamp a wrong position. These are on the host, so they can be refused instead.
static wgf_status check_positions(const lab_call *call, uint32_t table_rows, wgf_error *error) {
    for (uint64_t i = 0; call->given[POSITIONS] && i < lab_shape_elements(&call->shapes[POSITIONS]); i++) {
        double position = lab_value(call, POSITIONS, i);
        if (position >= 0 && position < table_rows) continue;
        return lab_invalid(call, error, "%s holds %.0f, but the caches have %u rows", lab_call_name(call, POSITIONS),
                           position, table_rows);
    }
    return WGF_OK;
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    attributes attrs = {0};
    WGF_TRY(lab_read_attrs(call->source, fields, &attrs, error));
    WGF_TRY(lab_need(call, X, 3, 4, "[batch, tokens, width] or [batch, heads, tokens, channels]", error));
    WGF_TRY(lab_need(call, WGF_ROPE_COS, 2, 3, "[positions, pairs] or [batch, tokens, pairs]", error));
    wgf_rope_desc *desc = (wgf_rope_desc *)call->desc;
    lab_shape x = call->shapes[X];
    desc->pairing = attrs.interleaved ? WGF_PAIRING_INTERLEAVED : WGF_PAIRING_HALVES;
    desc->rotary_dim = attrs.rotary_embedding_dim;
    desc->heads_first = x.rank == 4;
    if (x.rank == 3) {
        uint32_t width = lab_from_end(&x, 1);
        if (attrs.num_heads == 0 || width % attrs.num_heads != 0) {
            return lab_invalid(call, error, "num_heads is %u, but must divide the width, %u", attrs.num_heads, width);
        }
        call->shapes[X] = LAB_SHAPE(x.sizes[0], x.sizes[1], attrs.num_heads, width / attrs.num_heads);
    }
    WGF_TRY(lab_rope_op.infer(call, error));
    call->shapes[X] = call->shapes[WGF_ROPE_OUT] = x;
    return check_positions(call, desc->table_rows, error);
}

const lab_standard lab_rotary_embedding_standards[] = {{"ai.onnx.RotaryEmbedding", &lab_rope_op, ports, infer}, {0}};
