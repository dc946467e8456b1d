// One row of RMS normalization, or of the sum that it normalizes.
#include "lab/op.h"

#include <wgflash/ops/rms_norm.h>

static void normalize(const lab_inputs *inputs, double *head, double *slack) {
    const wgf_rms_norm_desc *desc = inputs->desc;
    double mean_square = 0;
    for (uint32_t i = 0; i < desc->columns; i++)
        mean_square += head[i] * head[i] / desc->columns;
    double root = sqrt(mean_square + desc->epsilon);
    // The root halves the error of the sum; then come its own, the residual's, and that of two products.
    double error = lab_sum_error(desc->columns) / 2 + 6 * LAB_F32_ERROR;
    for (uint32_t i = 0; i < desc->columns; i++) {
        head[i] *= (desc->with_gain ? LAB_AT(inputs, WGF_RMS_NORM_GAIN, i) : 1) / root;
        slack[i] = fabs(head[i]) * error;
    }
}

bool lab_rms_norm_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_rms_norm_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_RMS_NORM_LIVE_ROWS, desc->rows)) return false;
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] = LAB_AT(inputs, WGF_RMS_NORM_X, row->index[0], i);
        if (desc->with_residual) row->want[i] += LAB_AT(inputs, WGF_RMS_NORM_RESIDUAL, row->index[0], i);
    }
    for (uint64_t first = 0; row->slot == WGF_RMS_NORM_OUT && first < row->length; first += desc->columns)
        normalize(inputs, row->want + first, row->slack + first);
    return true;
}
