// The projection of one head. append_kv's reference takes it from there.
#include "base/sizes.h"
#include "lab/appending.h"
#include "lab/blocks.h"
#include "lab/op.h"
#include "ops/project_kv/project_kv.h"

static uint64_t first_column(const wgf_project_kv_desc *d, lab_new_head head) {
    if (head.slot == WGF_APPEND_KV_Q) return head.number * d->head_dim;
    if (head.slot == WGF_APPEND_KV_NEW_K) return (d->heads + head.number) * d->head_dim;
    return ((uint64_t)d->heads + d->kv_heads) * d->head_dim + head.number * d->value_dim;
}

static double norm_factor(const wgf_project_kv_desc *d, const double *x) {
    double mean_square = 0;
    for (uint32_t k = 0; k < d->width; k++)
        mean_square += x[k] * x[k] / d->width;
    return 1 / sqrt(mean_square + d->epsilon);
}

// Also adds up the magnitudes of its terms.
static double product(const lab_inputs *inputs, const double *x, uint64_t column, double *magnitude) {
    const wgf_project_kv_desc *d = inputs->desc;
    double sum = 0;
    for (uint32_t first = 0; first < d->width; first += WGF_GROUP) {
        const double *row = LAB_ROW(inputs, WGF_PROJECT_KV_WEIGHTS, column);
        double decoded[WGF_GROUP];
        if (d->weights_format) lab_decode_group(d->weights_format, row, first / WGF_GROUP, decoded);
        for (uint32_t k = first; k < wgf_min(first + WGF_GROUP, d->width); k++) {
            double gain = d->with_gain ? LAB_AT(inputs, WGF_PROJECT_KV_GAIN, k) : 1;
            double term = x[k] * gain * (d->weights_format ? decoded[k - first] : row[k]);
            sum += term;
            *magnitude += fabs(term);
        }
    }
    return sum;
}

void lab_project_head(const lab_inputs *inputs, lab_new_head head, double *values, double *slack) {
    const wgf_project_kv_desc *d = inputs->desc;
    const double *x = d->width ? LAB_ROW(inputs, WGF_PROJECT_KV_X, head.batch, head.row) : NULL;
    double factor = d->with_gain ? norm_factor(d, x) : 1;
    double relative_error = (d->with_gain ? 2 : 1) * lab_sum_error(d->width); // the norm is a sum too
    for (uint32_t i = 0; i < (head.slot == WGF_APPEND_KV_NEW_V ? d->value_dim : d->head_dim); i++) {
        uint64_t column = first_column(d, head) + i;
        double magnitude = 0, bias = d->with_bias ? LAB_AT(inputs, WGF_PROJECT_KV_BIAS, column) : 0;
        double sum = product(inputs, x, column, &magnitude) * factor + bias;
        values[i] = lab_round(d->dtype, sum);
        // A kernel may round the other way, or flush a subnormal to zero.
        double rounding = fabs(sum) < 0x1p-14 && d->dtype == WGF_F16 ? 0x1p-14 : lab_spacing(d->dtype, sum);
        slack[i] = isfinite(values[i]) ? (magnitude * factor + fabs(bias)) * relative_error + rounding : 0;
    }
}

bool lab_project_kv_reference(const lab_inputs *inputs, const lab_row *row) {
    return lab_append_kv_reference(inputs, row);
}
