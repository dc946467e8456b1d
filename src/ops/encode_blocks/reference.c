// One row of encoded blocks. The formats are defined by arithmetic in f32, so this reference uses it too.
#include "base/half.h"
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/encode_blocks.h>

#include <float.h>

static double first_of_largest_magnitude(const double *x) {
    double peak = x[0];
    for (uint32_t i = 1; i < WGF_GROUP; i++) {
        if (fabs(x[i]) > fabs(peak)) peak = x[i];
    }
    return peak;
}

static void add_nibble(double *qs, uint32_t i, int code) {
    qs[i % 16] += code % 16 * (i < 16 ? 1 : 16);
}

static void encode_mxfp4(const double *x, double peak, double *block) {
    block[0] = fmax(logb(peak) + 125, 0);
    for (uint32_t i = 0; i < WGF_GROUP; i++) {
        double magnitude = ldexp(fabs(x[i]), 127 - (int)block[0]);
        int code = 0;
        while (code < 7 && 2 * magnitude > lab_e2m1_magnitudes[code] + lab_e2m1_magnitudes[code + 1])
            code++;
        add_nibble(block + 1, i, code > 0 && x[i] < 0 ? code + 8 : code);
    }
}

static void encode_scaled(uint32_t format, const double *x, float peak, double *block) {
    float zero = format == WGF_BLOCKS_Q4_0 ? 8 : 16;
    float d = format == WGF_BLOCKS_Q8_0 ? fabsf(peak) / 127 : peak / -zero;
    float factor = fabsf(d) < FLT_MIN ? 0 : 1 / d;
    block[0] = wgf_float_to_f16(d) & 0xFF;
    block[1] = wgf_float_to_f16(d) >> 8;
    for (uint32_t i = 0; i < WGF_GROUP; i++) {
        float scaled = (float)(x[i] * factor); // exact in double, so it rounds once and cannot be fused
        if (format == WGF_BLOCKS_Q8_0) {
            block[2 + i] = (uint8_t)lroundf(scaled);
            continue;
        }
        int code = (int)fmaxf(fminf(scaled + (zero + 0.5F), 2 * zero - 1), 0);
        add_nibble(block + (format == WGF_BLOCKS_Q4_0 ? 2 : 6), i, code);
        if (code >= 16) block[2 + i / 8] += 1 << (i % 8);
    }
}

void lab_encode_row(uint32_t format, const double *x, const lab_row *row) {
    for (uint64_t at = 0; at < row->length; at += wgf_ggml_block(format).bytes, x += WGF_GROUP) {
        double peak = first_of_largest_magnitude(x);
        if (format == WGF_BLOCKS_MXFP4) {
            encode_mxfp4(x, peak, row->want + at);
        } else {
            encode_scaled(format, x, (float)peak, row->want + at);
        }
    }
}

bool lab_encode_blocks_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_encode_blocks_desc *desc = inputs->desc;
    lab_encode_row(desc->format, LAB_ROW(inputs, WGF_ENCODE_BLOCKS_X, row->index[0]), row);
    return true;
}
