// The pooled vector of one sequence.
#include "lab/op.h"

#include <wgflash/ops/pool.h>

// The weight of token i, counted from 1, among `count`.
static double weight_of(uint32_t mode, double i, double count) {
    switch (mode) {
    case WGF_POOLING_MEAN_SQRT_LENGTH: return 1 / sqrt(count);
    case WGF_POOLING_WEIGHTED_MEAN: return i / (count * (count + 1) / 2);
    default: return 1 / count;
    }
}

static void normalize(const lab_row *row) {
    double length = 0, length_error = 0;
    for (uint64_t c = 0; c < row->length; c++) {
        length = hypot(length, row->want[c]);
        length_error = hypot(length_error, row->slack[c]);
    }
    length = fmax(length, 1e-12);
    double relative = length_error / length + lab_sum_error(row->length) + 4 * LAB_F32_ERROR;
    for (uint64_t c = 0; c < row->length; c++) {
        row->want[c] /= length;
        row->slack[c] = row->slack[c] / length + fabs(row->want[c]) * relative;
    }
}

bool lab_pool_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_pool_desc *desc = inputs->desc;
    lab_span tokens = lab_sequence(inputs, WGF_POOL_SEQ_STARTS, row->index[0], desc->max_tokens);
    if (tokens.count == 0) return true;
    bool takes_one = desc->mode == WGF_POOLING_FIRST || desc->mode == WGF_POOLING_LAST;
    if (takes_one) tokens = (lab_span){tokens.first + (desc->mode == WGF_POOLING_LAST ? tokens.count - 1 : 0), 1};

    // Dividing by the total weight may be 3 units off.
    double relative = lab_sum_error(tokens.count) + 3 * LAB_F32_ERROR;
    for (uint64_t i = 0; i < tokens.count; i++) {
        const double *x = LAB_ROW(inputs, WGF_POOL_X, tokens.first + i);
        double weight = weight_of(desc->mode, (double)i + 1, (double)tokens.count);
        for (uint64_t c = 0; c < row->length; c++) {
            if (takes_one || desc->mode == WGF_POOLING_MAX) {
                if (i == 0 || x[c] > row->want[c] || isnan(x[c])) row->want[c] = x[c];
            } else {
                row->want[c] += weight * x[c];
                row->slack[c] += weight * fabs(x[c]) * relative;
            }
        }
    }
    if (desc->normalize) normalize(row);
    return true;
}
