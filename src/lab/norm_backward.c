#include "lab/norm_backward.h"

#include <wgflash/ops/norm_backward.h>

wgf_status lab_infer_norm_backward(lab_call *call, wgf_error *error) {
    wgf_norm_backward_desc *desc = (wgf_norm_backward_desc *)call->desc;
    WGF_TRY(lab_split_heads(call, WGF_NORM_BACKWARD_X, desc->heads, &desc->columns, error));
    lab_shape x = call->shapes[WGF_NORM_BACKWARD_X], parameters = LAB_SHAPE(desc->columns);
    desc->rows = lab_leading(&x, 1);
    call->shapes[WGF_NORM_BACKWARD_D_X] = call->shapes[WGF_NORM_BACKWARD_D_RESIDUAL] = x;
    call->shapes[WGF_NORM_BACKWARD_D_GAIN] = call->shapes[WGF_NORM_BACKWARD_D_BIAS] = parameters;
    WGF_TRY(lab_expect(call, WGF_NORM_BACKWARD_GAIN, parameters, error));
    WGF_TRY(lab_expect(call, WGF_NORM_BACKWARD_D_OUT, x, error));
    return lab_expect(call, WGF_NORM_BACKWARD_D_SUM, x, error);
}

// ---- The reference

// One head of one row. RMS normalization is the case where nothing is centred.
typedef struct head {
    const double *x, *d_out;
    bool centred;
    double mean, deviation, sum_error, centring_error;
} head;

static head measure(const lab_inputs *inputs, uint64_t row, uint64_t first) {
    const wgf_norm_backward_desc *desc = inputs->desc;
    head h = {.x = LAB_ROW(inputs, WGF_NORM_BACKWARD_X, row) + first,
              .d_out = LAB_ROW(inputs, WGF_NORM_BACKWARD_D_OUT, row) + first,
              .centred = desc->base.op == WGF_OP_LAYER_NORM_BACKWARD,
              .sum_error = lab_sum_error(desc->columns)};
    for (uint32_t i = 0; h.centred && i < desc->columns; i++) {
        h.mean += h.x[i];
        h.centring_error += fabs(h.x[i]) / desc->columns * h.sum_error;
    }
    h.mean /= desc->columns;
    double variance = 0;
    for (uint32_t i = 0; i < desc->columns; i++)
        variance += pow(h.x[i] - h.mean, 2) / desc->columns;
    h.deviation = sqrt(variance + desc->epsilon);
    return h;
}

static double normal(const head *h, uint32_t i) {
    return (h->x[i] - h->mean) / h->deviation;
}

// The error of centring, then that of the variance's sum, of its inverse root and of two products.
static double normal_error(const head *h, uint32_t i) {
    return h->centring_error / h->deviation + fabs(normal(h, i)) * (h->sum_error + 4 * LAB_F32_ERROR);
}

static double d_normal(const lab_inputs *inputs, const head *h, uint32_t i) {
    const wgf_norm_backward_desc *desc = inputs->desc;
    return h->d_out[i] * (desc->with_gain ? LAB_AT(inputs, WGF_NORM_BACKWARD_GAIN, i) : 1);
}

static void input_gradient(const lab_inputs *inputs, const lab_row *row, uint64_t first) {
    const wgf_norm_backward_desc *desc = inputs->desc;
    head h = measure(inputs, row->index[0], first);
    double shift = 0, shift_error = 0, slope = 0, slope_error = 0;
    for (uint32_t i = 0; i < desc->columns; i++) {
        double share = d_normal(inputs, &h, i) / desc->columns;
        shift += h.centred ? share : 0;
        shift_error += h.centred ? fabs(share) * h.sum_error : 0;
        slope += share * normal(&h, i);
        slope_error += fabs(share) * (normal_error(&h, i) + fabs(normal(&h, i)) * h.sum_error);
    }
    for (uint32_t i = 0; i < desc->columns; i++) {
        double g = d_normal(inputs, &h, i), d_x = (g - shift - normal(&h, i) * slope) / h.deviation;
        double error = 2 * LAB_F32_ERROR * fabs(g) + shift_error + normal_error(&h, i) * fabs(slope) +
                       fabs(normal(&h, i)) * slope_error;
        double d_sum = desc->with_d_sum ? LAB_AT(inputs, WGF_NORM_BACKWARD_D_SUM, row->index[0], first + i) : 0;
        row->want[first + i] = d_x + d_sum;
        row->slack[first + i] = error / h.deviation + fabs(d_x) * (h.sum_error + 4 * LAB_F32_ERROR);
    }
}

static void parameter_gradient(const lab_inputs *inputs, const lab_row *row) {
    const wgf_norm_backward_desc *desc = inputs->desc;
    uint64_t heads = (uint64_t)desc->rows * desc->heads;
    double sum_error = lab_sum_error(heads);
    bool of_gain = row->slot == WGF_NORM_BACKWARD_D_GAIN;
    for (uint32_t i = 0; desc->accumulate && i < desc->columns; i++) {
        row->want[i] = LAB_AT(inputs, row->slot, i);
        row->slack[i] = fabs(row->want[i]) * sum_error;
    }
    for (uint64_t number = 0; number < heads; number++) {
        head h = measure(inputs, number / desc->heads, number % desc->heads * desc->columns);
        for (uint32_t i = 0; i < desc->columns; i++) {
            double term = of_gain ? h.d_out[i] * normal(&h, i) : h.d_out[i];
            row->want[i] += term;
            row->slack[i] += fabs(term) * sum_error + (of_gain ? fabs(h.d_out[i]) * normal_error(&h, i) : 0);
        }
    }
}

bool lab_norm_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_norm_backward_desc *desc = inputs->desc;
    if (row->slot == WGF_NORM_BACKWARD_D_GAIN || row->slot == WGF_NORM_BACKWARD_D_BIAS) {
        parameter_gradient(inputs, row);
        return true;
    }
    for (uint64_t first = 0; first < row->length; first += desc->columns)
        input_gradient(inputs, row, first);
    return true;
}
