// One row of layer normalization, or of the sum that it normalizes.
#include "lab/op.h"

#include <wgflash/ops/layer_norm.h>

bool lab_layer_norm_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_layer_norm_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_LAYER_NORM_LIVE_ROWS, desc->rows)) return false;
    const double *x = LAB_ROW(inputs, WGF_LAYER_NORM_X, row->index[0]);
    const double *residual = desc->with_residual ? LAB_ROW(inputs, WGF_LAYER_NORM_RESIDUAL, row->index[0]) : NULL;
    double *s = row->want, mean = 0, magnitude = 0, variance = 0;
    for (uint32_t i = 0; i < desc->columns; i++) {
        s[i] = x[i] + (residual ? residual[i] : 0);
        mean += s[i] / desc->columns;
        magnitude += fabs(s[i]) / desc->columns;
    }
    if (row->slot == WGF_LAYER_NORM_SUM) return true;

    for (uint32_t i = 0; i < desc->columns; i++)
        variance += (s[i] - mean) * (s[i] - mean) / desc->columns;
    double deviation = sqrt(variance + desc->epsilon), sum_error = lab_sum_error(desc->columns);
    for (uint32_t i = 0; i < desc->columns; i++) {
        double gain = desc->with_gain ? LAB_AT(inputs, WGF_LAYER_NORM_GAIN, i) : 1;
        double bias = desc->with_bias ? LAB_AT(inputs, WGF_LAYER_NORM_BIAS, i) : 0;
        double normal = (s[i] - mean) / deviation;
        // The error of centring, then that of the variance's sum, of its inverse root and of two products.
        double error = (magnitude * sum_error + fabs(s[i]) * LAB_F32_ERROR) / deviation +
                       fabs(normal) * (sum_error + 4 * LAB_F32_ERROR);
        row->want[i] = normal * gain + bias;
        row->slack[i] = error * fabs(gain);
    }
    return true;
}
