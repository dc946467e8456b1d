// One row of RMS normalization, or of the sum that it normalizes.
#include "lab/op.h"

#include <wgflash/ops/rms_norm.h>

bool lab_rms_norm_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_rms_norm_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_RMS_NORM_LIVE_ROWS, desc->rows)) return false;
    double mean_square = 0;
    for (uint32_t i = 0; i < desc->columns; i++) {
        row->want[i] = LAB_AT(inputs, WGF_RMS_NORM_X, row->index[0], i);
        if (desc->with_residual) row->want[i] += LAB_AT(inputs, WGF_RMS_NORM_RESIDUAL, row->index[0], i);
        mean_square += row->want[i] * row->want[i] / desc->columns;
    }
    if (row->slot == WGF_RMS_NORM_SUM) return true;

    double root = sqrt(mean_square + desc->epsilon);
    // The root halves the error of the sum; then come its own, the residual's, and that of two products.
    double error = lab_sum_error(desc->columns) / 2 + 6 * LAB_F32_ERROR;
    for (uint32_t i = 0; i < desc->columns; i++) {
        row->want[i] *= (desc->with_gain ? LAB_AT(inputs, WGF_RMS_NORM_GAIN, i) : 1) / root;
        row->slack[i] = fabs(row->want[i]) * error;
    }
    return true;
}
