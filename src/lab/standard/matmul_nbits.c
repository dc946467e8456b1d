// com.microsoft.MatMulNBits: a linear layer whose weights are codes of 2, 4 or 8 bits, scaled in blocks.
#include "base/sizes.h"
#include "kernel/blocks.h"
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/matmul.h>

enum { A = WGF_MATMUL_A, ZERO_POINTS = WGF_MATMUL_ZERO_POINTS, INDICES = WGF_MATMUL_BLOCK_INDICES };

static const lab_port ports[] = {
    {"A", A, false},
    {"B", WGF_MATMUL_B, false},
    {"scales", WGF_MATMUL_SCALES, false},
    {"zero_points", ZERO_POINTS, false},
    {"g_idx", INDICES, false},
    {"bias", WGF_MATMUL_BIAS, false},
    {"Y", WGF_MATMUL_OUT, true},
    {0},
};

typedef struct attributes {
    uint32_t K, N, bits, block_size;
    uint32_t accuracy_level; // allows a lower precision for A, which we never use
} attributes;

#define DESC attributes
static const wgf_field fields[] = {
    WGF_SIZE_FIELD(K),
    WGF_SIZE_FIELD(N),
    WGF_SIZE_FIELD(bits),
    WGF_RANGE_FIELD(block_size, 16, WGF_MAX_SIZE),
    WGF_RANGE_FIELD(accuracy_level, 0, 4),
    {0},
};

static wgf_status read_attributes(const lab_call *call, wgf_matmul_desc *desc, wgf_error *error) {
    attributes attrs = {.K = UINT32_MAX, .N = UINT32_MAX, .bits = 4, .block_size = UINT32_MAX};
    WGF_TRY(lab_read_attrs(call->source, fields, &attrs, error));
    if (attrs.K == UINT32_MAX) return lab_invalid(call, error, "the option %s is missing", "K");
    if (attrs.N == UINT32_MAX) return lab_invalid(call, error, "the option %s is missing", "N");
    if (attrs.block_size == UINT32_MAX) return lab_invalid(call, error, "the option %s is missing", "block_size");
    if (attrs.block_size != wgf_ceil_pow2(attrs.block_size)) {
        return lab_invalid(call, error, "block_size is %u, but must be a power of two", attrs.block_size);
    }
    switch (attrs.bits) {
    case 2: desc->b_format = WGF_BLOCKS_UINT2; break;
    case 4: desc->b_format = WGF_BLOCKS_UINT4; break;
    case 8: desc->b_format = WGF_BLOCKS_UINT8; break;
    default: return lab_invalid(call, error, "bits is %u, but must be 2, 4 or 8", attrs.bits);
    }
    desc->k = attrs.K;
    desc->n = attrs.N;
    desc->block_size = attrs.block_size;
    return WGF_OK;
}

// An input of `n` rows, which may also be flat.
static wgf_status expect_rows(const lab_call *call, uint32_t slot, uint64_t n, uint64_t length, wgf_error *error) {
    return lab_expect(call, slot, call->shapes[slot].rank == 1 ? LAB_SHAPE(n * length) : LAB_SHAPE(n, length), error);
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    wgf_matmul_desc *desc = (wgf_matmul_desc *)call->desc;
    WGF_TRY(read_attributes(call, desc, error));
    WGF_TRY(lab_need(call, A, 1, LAB_MAX_RANK, "[..., K]", error));
    lab_shape shape = call->shapes[A];
    shape.sizes[shape.rank - 1] = desc->k;
    WGF_TRY(lab_expect(call, A, shape, error));
    desc->m = lab_leading(&shape, 1);
    shape.sizes[shape.rank - 1] = desc->n;
    call->shapes[WGF_MATMUL_OUT] = shape;

    uint64_t blocks = wgf_ceil_div(desc->k, desc->block_size), bits = wgf_code_bits(desc->b_format);
    uint64_t zeros = desc->zero_points_dtype == WGF_U8 ? wgf_ceil_div(blocks * bits, 8) : blocks;
    WGF_TRY(lab_expect(call, WGF_MATMUL_B, LAB_SHAPE(desc->n, blocks, desc->block_size * bits / 8), error));
    WGF_TRY(expect_rows(call, WGF_MATMUL_SCALES, desc->n, blocks, error));
    WGF_TRY(expect_rows(call, ZERO_POINTS, desc->n, zeros, error));
    uint64_t padded = blocks * desc->block_size;
    uint64_t indices = lab_from_end(&call->shapes[INDICES], 1) == padded ? padded : desc->k;
    WGF_TRY(lab_expect(call, INDICES, LAB_SHAPE(indices), error));
    desc->block_indices_length = (uint32_t)indices;
    return lab_expect(call, WGF_MATMUL_BIAS, LAB_SHAPE(desc->n), error);
}

const lab_standard lab_matmul_nbits_standards[] = {{"com.microsoft.MatMulNBits", &lab_matmul_op, ports, infer}, {0}};
