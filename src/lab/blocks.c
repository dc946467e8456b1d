#include "lab/blocks.h"

#include "base/half.h"
#include "base/sizes.h"

#include <float.h>
#include <stdio.h>

const double lab_e2m1_magnitudes[8] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

static int field(double byte, uint32_t first, uint32_t width) {
    return (int)(((uint32_t)byte >> first) & ((1U << width) - 1));
}

static double signed_byte(double byte) {
    return byte < 128 ? byte : byte - 256;
}

static double half(const double *bytes) {
    return wgf_f16_to_float((uint16_t)(bytes[0] + 256 * bytes[1]));
}

static int nibble(const double *qs, uint32_t e) {
    return field(qs[e % 16], e / 16 * 4, 4);
}

static double mxfp4(const double *block, uint32_t e) {
    int code = nibble(block + 1, e);
    return ldexp(code < 8 ? lab_e2m1_magnitudes[code] : -lab_e2m1_magnitudes[code - 8], (int)block[0] - 127);
}

// Q4_K or Q5_K, given the fifth bit of the code.
static double with_minimum(const double *block, const double *qs, uint32_t e, int fifth) {
    const double *s = block + 4;
    uint32_t g = e / 32;
    int scale = g < 4 ? field(s[g], 0, 6) : field(s[g + 4], 0, 4) + 16 * field(s[g - 4], 6, 2);
    int minimum = g < 4 ? field(s[g + 4], 0, 6) : field(s[g + 4], 4, 4) + 16 * field(s[g], 6, 2);
    int code = field(qs[g / 2 * 32 + e % 32], g % 2 * 4, 4) + 16 * fifth;
    return half(block) * scale * code - half(block + 2) * minimum;
}

static double q6_k(const double *block, uint32_t e) {
    uint32_t part = e / 128, quarter = e / 32 % 4;
    int low = field(block[64 * part + e % 64], quarter / 2 * 4, 4);
    int high = field(block[128 + 32 * part + e % 32], 2 * quarter, 2);
    return half(block + 208) * signed_byte(block[192 + e / 16]) * (low + 16 * high - 32);
}

static double value_of(uint32_t format, const double *block, uint32_t e) {
    switch (format) {
    case WGF_BLOCKS_Q4_0: return half(block) * (nibble(block + 2, e) - 8);
    case WGF_BLOCKS_Q5_0: return half(block) * (nibble(block + 6, e) + 16 * field(block[2 + e / 8], e % 8, 1) - 16);
    case WGF_BLOCKS_Q8_0: return half(block) * signed_byte(block[2 + e]);
    case WGF_BLOCKS_MXFP4: return mxfp4(block, e);
    case WGF_BLOCKS_Q4_K: return with_minimum(block, block + 16, e, 0);
    case WGF_BLOCKS_Q5_K: return with_minimum(block, block + 48, e, field(block[16 + e % 32], e / 32, 1));
    default: return q6_k(block, e);
    }
}

void lab_decode_group(uint32_t format, const double *bytes, uint64_t group, double values[WGF_GROUP]) {
    wgf_block block = wgf_ggml_block(format);
    const double *start = bytes + group * WGF_GROUP / block.values * block.bytes;
    uint32_t first = (uint32_t)(group * WGF_GROUP % block.values);
    for (uint32_t i = 0; i < WGF_GROUP; i++)
        values[i] = value_of(format, start, first + i);
}

void lab_decode_row(uint32_t format, const double *bytes, const lab_row *row) {
    for (uint64_t group = 0; group < row->length / WGF_GROUP; group++)
        lab_decode_group(format, bytes, group, row->want + group * WGF_GROUP);
    // Products are exact in f32. Only taking away a minimum rounds, and a subnormal may be flushed.
    bool has_minimum = format == WGF_BLOCKS_Q4_K || format == WGF_BLOCKS_Q5_K;
    for (uint64_t i = 0; i < row->length; i++) {
        if (has_minimum || fabs(row->want[i]) < FLT_MIN) row->slack[i] = LAB_F32_ERROR * fabs(row->want[i]);
    }
}

lab_nbits_row lab_find_nbits_row(const lab_inputs *inputs, uint32_t format, const uint32_t slots[3],
                                 const uint64_t index[WGF_MAX_RANK]) {
    uint32_t zeros_dtype = inputs->slots[slots[2]].dense.dtype;
    return (lab_nbits_row){wgf_code_bits(format), lab_find(inputs, slots[0], index), lab_find(inputs, slots[1], index),
                           zeros_dtype ? lab_find(inputs, slots[2], index) : NULL, zeros_dtype == WGF_U8};
}

static int packed_code(const double *bytes, uint64_t i, uint32_t bits) {
    return field(bytes[i * bits / 8], i * bits % 8, bits);
}

double lab_nbits_value(const lab_nbits_row *row, uint64_t i, uint64_t block) {
    double zero = 1U << (row->bits - 1);
    if (row->zero_points)
        zero = row->packs_zero_points ? packed_code(row->zero_points, block, row->bits) : row->zero_points[block];
    return (packed_code(row->bytes, i, row->bits) - zero) * row->scales[block];
}

wgf_status lab_count_block_values(const lab_call *call, uint32_t slot, uint32_t format, uint32_t *count,
                                  wgf_error *error) {
    wgf_block block = wgf_ggml_block(format);
    uint64_t bytes = lab_from_end(&call->shapes[slot], 1);
    *count = (uint32_t)wgf_min(bytes / block.bytes * block.values, UINT32_MAX);
    if (bytes % block.bytes == 0) return WGF_OK;
    char form[64];
    snprintf(form, sizeof form, "[..., a multiple of %u] for %s", block.bytes, wgf_block_format_names[format]);
    return lab_wrong_shape(call, slot, form, error);
}
