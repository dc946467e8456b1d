// One row of activation(A B + bias) + residual.
#include "base/sizes.h"
#include "lab/blocks.h"
#include "lab/elementwise.h"

#include <wgflash/ops/matmul.h>

// Leaves the sums in `want`, and the sums of their terms' magnitudes in `slack`. B is read along its rows either way.
static void multiply(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint64_t batch = row->index[0], m = row->index[1];
    if (desc->transpose_b) {
        const double *a = desc->transpose_a ? NULL : LAB_ROW(inputs, WGF_MATMUL_A, batch, m);
        for (uint32_t n = 0; n < desc->n; n++) {
            const double *b = LAB_ROW(inputs, WGF_MATMUL_B, batch, n);
            double sum = 0, magnitude = 0;
            for (uint32_t k = 0; k < desc->k; k++) {
                double term = (a ? a[k] : LAB_AT(inputs, WGF_MATMUL_A, batch, k, m)) * b[k];
                sum += term;
                magnitude += fabs(term);
            }
            row->want[n] = sum;
            row->slack[n] = magnitude;
        }
        return;
    }
    for (uint32_t k = 0; k < desc->k; k++) {
        double a = LAB_AT(inputs, WGF_MATMUL_A, batch, desc->transpose_a ? k : m, desc->transpose_a ? m : k);
        const double *b = LAB_ROW(inputs, WGF_MATMUL_B, batch, k);
        for (uint32_t n = 0; n < desc->n; n++) {
            row->want[n] += a * b[n];
            row->slack[n] += fabs(a * b[n]);
        }
    }
}

static double packed_code(const double *bytes, uint64_t index, uint32_t bits) {
    return ((uint32_t)bytes[index * bits / 8] >> (index * bits % 8)) & ((1U << bits) - 1);
}

static double zero_point(const lab_inputs *inputs, uint64_t batch, uint64_t n, uint64_t block) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint32_t bits = wgf_code_bits(desc->b_format);
    if (!desc->with_zero_points) return ldexp(0.5, (int)bits);
    if (desc->zero_points_dtype != WGF_U8) return LAB_AT(inputs, WGF_MATMUL_ZERO_POINTS, batch, n, block);
    return packed_code(LAB_ROW(inputs, WGF_MATMUL_ZERO_POINTS, batch, n), block, bits);
}

// Decodes column n of B from k on, as far as is convenient. Returns how many weights that gave.
static uint32_t decode_weights(const lab_inputs *inputs, uint64_t batch, uint64_t n, uint32_t k, double *weights) {
    const wgf_matmul_desc *desc = inputs->desc;
    const double *bytes = LAB_ROW(inputs, WGF_MATMUL_B, batch, n);
    uint32_t bits = wgf_code_bits(desc->b_format);
    if (!bits) {
        lab_decode_group(desc->b_format, bytes, k / WGF_GROUP, weights);
        return WGF_GROUP;
    }
    uint32_t block = k / desc->block_size, count = (uint32_t)wgf_min(wgf_min(desc->block_size, WGF_GROUP), desc->k - k);
    double zero = zero_point(inputs, batch, n, block), scale = LAB_AT(inputs, WGF_MATMUL_SCALES, batch, n, block);
    for (uint32_t i = 0; i < count; i++)
        weights[i] = (packed_code(bytes, k + i, bits) - zero) * scale;
    return count;
}

static void multiply_quantized(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint64_t batch = row->index[0], m = row->index[1];
    for (uint32_t k = 0, count = 0; k < desc->k; k += count) {
        double a[WGF_GROUP] = {0}, weights[WGF_GROUP];
        for (uint32_t i = 0; i < WGF_GROUP && k + i < desc->k; i++)
            a[i] = LAB_AT(inputs, WGF_MATMUL_A, batch, desc->transpose_a ? k + i : m, desc->transpose_a ? m : k + i);
        for (uint32_t n = 0; n < desc->n; n++) {
            count = decode_weights(inputs, batch, n, k, weights);
            for (uint32_t i = 0; i < count; i++) {
                row->want[n] += a[i] * weights[i];
                row->slack[n] += fabs(a[i] * weights[i]);
            }
        }
    }
}

bool lab_matmul_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    if (row->index[1] >= lab_live_rows(inputs, WGF_MATMUL_LIVE_ROWS, desc->m)) return false;
    (desc->b_format ? multiply_quantized : multiply)(inputs, row);
    // The matrix units round a decoded weight to the precision of f16, in either direction.
    double weight_error = desc->b_format && desc->dtype == WGF_F16 ? 2 * LAB_F16_ERROR : 0;
    for (uint32_t n = 0; n < desc->n; n++) {
        double bias = desc->with_bias ? LAB_AT(inputs, WGF_MATMUL_BIAS, n) : 0;
        double residual =
            desc->with_residual ? LAB_AT(inputs, WGF_MATMUL_RESIDUAL, row->index[0], row->index[1], n) : 0;
        double x = row->want[n] + bias, error = (row->slack[n] + fabs(bias)) * lab_sum_error(desc->k);
        error += row->slack[n] * weight_error;
        row->want[n] = lab_activate(desc->activation, x) + residual;
        row->slack[n] = lab_activation_error(desc->activation, x, error) + LAB_F32_ERROR * fabs(residual);
    }
    return true;
}
