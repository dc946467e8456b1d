// A row's loss or gradient, or the mean loss.
#include "lab/op.h"

#include <wgflash/ops/cross_entropy.h>

typedef struct measures {
    double peak, total; // the largest logit, and the sum of exp(logit - peak)
    double total_error; // relative
    double loss, loss_error;
} measures;

static double label_of(const lab_inputs *inputs, uint64_t row) {
    return LAB_AT(inputs, WGF_CROSS_ENTROPY_LABELS, row);
}

static bool is_ignored(const lab_inputs *inputs, uint64_t row) {
    const wgf_cross_entropy_desc *desc = inputs->desc;
    return label_of(inputs, row) < 0 || (desc->with_ignored_label && label_of(inputs, row) == desc->ignored_label);
}

static double count_rows(const lab_inputs *inputs) {
    const wgf_cross_entropy_desc *desc = inputs->desc;
    double count = 0;
    for (uint32_t row = 0; row < desc->rows; row++)
        count += !is_ignored(inputs, row);
    return count;
}

// The probability that a row should give a class.
static double target(const wgf_cross_entropy_desc *desc, double label, uint32_t column) {
    return (double)desc->smoothing / desc->classes + (column == label ? 1.0 - desc->smoothing : 0);
}

// The relative error of exp(-distance), whose argument is rounded too.
static double weight_error(double distance) {
    return isinf(distance) ? 0 : (4 + 3 * distance) * LAB_F32_ERROR;
}

static measures measure(const lab_inputs *inputs, uint64_t row) {
    const wgf_cross_entropy_desc *desc = inputs->desc;
    if (is_ignored(inputs, row)) return (measures){0};
    const double *z = LAB_ROW(inputs, WGF_CROSS_ENTROPY_LOGITS, row), label = label_of(inputs, row);
    measures m = {.peak = -INFINITY, .total = label < desc->classes ? 0 : NAN};
    for (uint32_t i = 0; i < desc->classes; i++)
        m.peak = fmax(m.peak, z[i]);
    double expected = 0, magnitude = 0;
    for (uint32_t i = 0; i < desc->classes; i++) {
        double weight = exp(z[i] - m.peak), share = target(desc, label, i);
        m.total += weight;
        m.total_error += weight * weight_error(m.peak - z[i]);
        expected += share > 0 ? share * z[i] : 0;
        magnitude += share > 0 ? share * fabs(z[i]) : 0;
    }
    m.total_error = m.total_error / m.total + lab_sum_error(desc->classes);
    m.loss = log(m.total) + (m.peak - expected);
    m.loss_error = m.total_error + 4 * LAB_F32_ERROR * (1 + fabs(m.loss));
    if (desc->smoothing > 0) m.loss_error += magnitude * lab_sum_error(desc->classes);
    return m;
}

static void gradient(const lab_inputs *inputs, const lab_row *row) {
    const wgf_cross_entropy_desc *desc = inputs->desc;
    if (is_ignored(inputs, row->index[0])) return;
    if (row->memo[0] == 0) row->memo[0] = count_rows(inputs);
    double factor = desc->scale / row->memo[0];
    if (desc->with_loss_scale) factor *= LAB_AT(inputs, WGF_CROSS_ENTROPY_LOSS_SCALE, 0);
    const double *z = LAB_ROW(inputs, WGF_CROSS_ENTROPY_LOGITS, row->index[0]);
    measures m = measure(inputs, row->index[0]);
    for (uint32_t i = 0; i < desc->classes; i++) {
        double p = exp(z[i] - m.peak) / m.total, share = target(desc, label_of(inputs, row->index[0]), i);
        row->want[i] = factor * (p - share);
        double error = p * (m.total_error + weight_error(m.peak - z[i])) + 8 * LAB_F32_ERROR * (p + share);
        row->slack[i] = fabs(factor) * (error + 0x1p-126); // a subnormal weight may be flushed
    }
}

static void mean_loss(const lab_inputs *inputs, const lab_row *row) {
    const wgf_cross_entropy_desc *desc = inputs->desc;
    double count = fmax(count_rows(inputs), 1);
    for (uint32_t i = 0; i < desc->rows; i++) {
        measures m = measure(inputs, i);
        row->want[0] += m.loss / count;
        row->slack[0] += (m.loss_error + m.loss * (lab_sum_error(desc->rows) + 3 * LAB_F32_ERROR)) / count;
    }
}

bool lab_cross_entropy_reference(const lab_inputs *inputs, const lab_row *row) {
    if (row->slot == WGF_CROSS_ENTROPY_D_LOGITS) gradient(inputs, row);
    if (row->slot == WGF_CROSS_ENTROPY_LOSS) mean_loss(inputs, row);
    if (row->slot == WGF_CROSS_ENTROPY_LOSSES) {
        measures m = measure(inputs, row->index[0]);
        row->want[0] = m.loss;
        row->slack[0] = m.loss_error;
    }
    return true;
}
