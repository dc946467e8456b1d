// One row of activation(A B + bias) + residual, of its sum, or of the ending with a slope.
#include "base/sizes.h"
#include "lab/blocks.h"
#include "lab/elementwise.h"
#include "ops/matmul/matmul.h"

// Leaves the sums in `want`, and the sums of their terms' magnitudes in `slack`. B is read along its rows either way.
static void multiply(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint64_t outer = row->index[0], batch = row->index[1], m = row->index[2];
    if (desc->transpose_b) {
        const double *a = desc->transpose_a ? NULL : LAB_ROW(inputs, WGF_MATMUL_A, outer, batch, m);
        for (uint32_t n = 0; n < desc->n; n++) {
            const double *b = LAB_ROW(inputs, WGF_MATMUL_B, outer, batch, n);
            double sum = 0, magnitude = 0;
            for (uint32_t k = 0; k < desc->k; k++) {
                double term = (a ? a[k] : LAB_AT(inputs, WGF_MATMUL_A, outer, batch, k, m)) * b[k];
                sum += term;
                magnitude += fabs(term);
            }
            row->want[n] = sum;
            row->slack[n] = magnitude;
        }
        return;
    }
    for (uint32_t k = 0; k < desc->k; k++) {
        double a = LAB_AT(inputs, WGF_MATMUL_A, outer, batch, desc->transpose_a ? k : m, desc->transpose_a ? m : k);
        const double *b = LAB_ROW(inputs, WGF_MATMUL_B, outer, batch, k);
        for (uint32_t n = 0; n < desc->n; n++) {
            row->want[n] += a * b[n];
            row->slack[n] += fabs(a * b[n]);
        }
    }
}

static uint64_t block_of(const lab_inputs *inputs, uint32_t k) {
    const wgf_matmul_desc *desc = inputs->desc;
    if (!desc->with_block_indices) return k / desc->block_size;
    uint32_t last = (desc->k - 1) / desc->block_size;
    return (uint64_t)fmin(fmax(LAB_AT(inputs, WGF_MATMUL_BLOCK_INDICES, k), 0), last);
}

// Decodes `count` weights from k on, at most a group, of the column of B at `index`.
static void decode_weights(const lab_inputs *inputs, const uint64_t index[WGF_MAX_RANK], uint32_t k, uint32_t count,
                           double *weights) {
    static const uint32_t slots[] = {WGF_MATMUL_B, WGF_MATMUL_SCALES, WGF_MATMUL_ZERO_POINTS};
    const wgf_matmul_desc *desc = inputs->desc;
    if (!desc->b_format) {
        for (uint32_t i = 0; i < count; i++) {
            weights[i] = LAB_AT(inputs, WGF_MATMUL_B, index[0], index[1], desc->transpose_b ? index[2] : k + i,
                                desc->transpose_b ? k + i : index[2]);
        }
        return;
    }
    if (!wgf_code_bits(desc->b_format)) {
        lab_decode_group(desc->b_format, lab_find(inputs, WGF_MATMUL_B, index), k / WGF_GROUP, weights);
        return;
    }
    lab_nbits_row column = lab_find_nbits_row(inputs, desc->b_format, slots, index);
    for (uint32_t i = 0; i < count; i++)
        weights[i] = lab_nbits_value(&column, k + i, block_of(inputs, k + i));
}

// Element k of the row's A, or of its gate.
static double along_row(const lab_inputs *inputs, const lab_row *row, uint32_t slot, uint32_t k) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint64_t m = row->index[2];
    return LAB_AT(inputs, slot, row->index[0], row->index[1], desc->transpose_a ? k : m, desc->transpose_a ? m : k);
}

// For a quantized B, a gain or a gate. The error of making A counts as more of its magnitude.
static void multiply_by_groups(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    uint64_t outer = row->index[0], batch = row->index[1];
    double mean_square = 0;
    for (uint32_t k = 0; desc->with_gain && k < desc->k; k++)
        mean_square += pow(along_row(inputs, row, WGF_MATMUL_A, k), 2) / desc->k;
    for (uint32_t k = 0; k < desc->k; k += WGF_GROUP) {
        uint32_t count = (uint32_t)wgf_min(WGF_GROUP, desc->k - k);
        double a[WGF_GROUP] = {0}, magnitudes[WGF_GROUP] = {0}, weights[WGF_GROUP];
        for (uint32_t i = 0; i < count; i++) {
            double error = 0;
            a[i] = along_row(inputs, row, WGF_MATMUL_A, k + i);
            if (desc->with_gain) {
                a[i] *= LAB_AT(inputs, WGF_MATMUL_GAIN, k + i) / sqrt(mean_square + desc->epsilon);
                error = fabs(a[i]) * lab_sum_error(desc->k);
            } else if (desc->with_gate) {
                double gate = along_row(inputs, row, WGF_MATMUL_GATE, k + i);
                error = lab_activation_error(desc->activation, a[i], 0) * fabs(gate);
                a[i] = lab_activate(desc->activation, a[i]) * gate;
            }
            magnitudes[i] = fabs(a[i]) + error / lab_sum_error(desc->k);
        }
        for (uint32_t n = 0; n < desc->n; n++) {
            decode_weights(inputs, (const uint64_t[WGF_MAX_RANK]){outer, batch, n}, k, count, weights);
            for (uint32_t i = 0; i < count; i++) {
                row->want[n] += a[i] * weights[i];
                row->slack[n] += magnitudes[i] * fabs(weights[i]);
            }
        }
    }
}

bool lab_matmul_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_matmul_desc *desc = inputs->desc;
    if (row->index[2] >= lab_live_rows(inputs, WGF_MATMUL_LIVE_ROWS, desc->m)) return false;
    (desc->b_format || desc->with_gain || desc->with_gate ? multiply_by_groups : multiply)(inputs, row);
    bool is_sum = row->slot == WGF_MATMUL_SUM;
    uint32_t activation = desc->with_gate || is_sum ? WGF_ACTIVATION_NONE : desc->activation;
    // The matrix units round a decoded weight to the precision of f16, in either direction.
    double weight_error = desc->b_format && desc->dtype == WGF_F16 ? 2 * LAB_F16_ERROR : 0;
    for (uint32_t n = 0; n < desc->n; n++) {
        double bias = desc->with_bias ? LAB_AT(inputs, WGF_MATMUL_BIAS, n) : 0;
        double residual = desc->with_residual && !is_sum
                              ? LAB_AT(inputs, WGF_MATMUL_RESIDUAL, row->index[0], row->index[1], row->index[2], n)
                              : 0;
        double x = row->want[n] + bias, error = (row->slack[n] + fabs(bias)) * lab_sum_error(desc->k);
        error += row->slack[n] * weight_error;
        if (wgf_matmul_allows_f16_runs(desc)) error += lab_f16_runs_error(row->slack[n], desc->k);
        if (desc->with_saved_sum) {
            double saved = lab_find(inputs, WGF_MATMUL_SAVED_SUM, row->index)[n];
            double slope = isfinite(saved) ? lab_slope(activation, saved) : NAN;
            row->want[n] = x * slope;
            row->slack[n] = error * fabs(slope) + fabs(x) * lab_slope_error(activation);
        } else {
            row->want[n] = lab_activate(activation, x);
            row->slack[n] = lab_activation_error(activation, x, error);
        }
        row->want[n] += residual;
        row->slack[n] += LAB_F32_ERROR * fabs(residual);
    }
    return true;
}
