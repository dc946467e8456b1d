// One row of layer normalization or of the sum that it normalizes, or one of that row's statistics.
#include "lab/op.h"

#include <wgflash/ops/layer_norm.h>

static double sum_at(const lab_inputs *inputs, uint64_t row, uint64_t column) {
    const wgf_layer_norm_desc *desc = inputs->desc;
    double x = LAB_AT(inputs, WGF_LAYER_NORM_X, row, column);
    return desc->with_residual ? x + LAB_AT(inputs, WGF_LAYER_NORM_RESIDUAL, row, column) : x;
}

bool lab_layer_norm_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_layer_norm_desc *desc = inputs->desc;
    uint64_t number = row->index[0];
    if (number >= lab_live_rows(inputs, WGF_LAYER_NORM_LIVE_ROWS, desc->rows)) return false;
    if (row->slot == WGF_LAYER_NORM_SUM) {
        for (uint32_t i = 0; i < desc->columns; i++)
            row->want[i] = sum_at(inputs, number, i);
        return true;
    }

    double mean = 0, magnitude = 0, variance = 0;
    for (uint32_t i = 0; i < desc->columns; i++) {
        double s = sum_at(inputs, number, i);
        mean += s;
        magnitude += fabs(s) / desc->columns;
    }
    if (desc->columns > 0) mean /= desc->columns; // last, so that a constant row's is exact
    for (uint32_t i = 0; i < desc->columns; i++)
        variance += pow(sum_at(inputs, number, i) - mean, 2) / desc->columns;
    double deviation = sqrt(variance + desc->epsilon), sum_error = lab_sum_error(desc->columns);
    if (row->slot == WGF_LAYER_NORM_MEAN) {
        row->want[0] = mean;
        row->slack[0] = magnitude * sum_error + 3 * LAB_F32_ERROR * fabs(mean);
        return true;
    }
    if (row->slot == WGF_LAYER_NORM_INV_STD_DEV) {
        // An error in the mean adds its square to the variance; one in adding the residual moves each term.
        double centring = pow(magnitude * sum_error / deviation, 2);
        if (desc->with_residual) centring += fabs(mean) * LAB_F32_ERROR / deviation;
        row->want[0] = 1 / deviation;
        row->slack[0] = (centring + sum_error + 4 * LAB_F32_ERROR) / deviation;
        return true;
    }

    for (uint32_t i = 0; i < desc->columns; i++) {
        double gain = desc->with_gain ? LAB_AT(inputs, WGF_LAYER_NORM_GAIN, i) : 1;
        double bias = desc->with_bias ? LAB_AT(inputs, WGF_LAYER_NORM_BIAS, i) : 0;
        double s = sum_at(inputs, number, i), normal = (s - mean) / deviation;
        // The error of centring, then that of the variance's sum, of its inverse root and of two products.
        double error = (magnitude * sum_error + fabs(s) * LAB_F32_ERROR) / deviation +
                       fabs(normal) * (sum_error + 4 * LAB_F32_ERROR);
        row->want[i] = normal * gain + bias;
        row->slack[i] = error * fabs(gain);
    }
    return true;
}
