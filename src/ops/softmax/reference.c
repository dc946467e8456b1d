// One row of softmax.
#include "lab/op.h"

#include <wgflash/ops/softmax.h>

// The matrix of one head of one batch entry.
typedef struct matrix {
    const lab_inputs *inputs;
    uint64_t batch, head;
    double log2_slope;
} matrix;

// A number, and a bound on a kernel's error in it.
typedef struct estimate {
    double value, error;
} estimate;

static double log2_slope(const wgf_softmax_desc *desc, double head) {
    double n = exp2(floor(log2(desc->heads)));
    return -desc->max_bias * (head < n ? (head + 1) / n : (2 * (head - n) + 1) / (2 * n));
}

static estimate logit(const matrix *m, uint64_t row, uint64_t column) {
    const wgf_softmax_desc *desc = m->inputs->desc;
    double scaled = desc->scale * LAB_AT(m->inputs, WGF_SOFTMAX_X, m->batch, m->head, row, column);
    if (!desc->with_mask) return (estimate){scaled, desc->scale == 1 ? 0 : fabs(scaled) * LAB_F32_ERROR};
    double bias = exp2(m->log2_slope) * LAB_AT(m->inputs, WGF_SOFTMAX_MASK, m->batch % desc->mask_batch,
                                               m->head % desc->mask_heads, row, column);
    return (estimate){scaled + bias, (2 * fabs(scaled) + (5 - 3 * m->log2_slope) * fabs(bias)) * LAB_F32_ERROR};
}

// exp(logit - peak), with its relative error.
static estimate weight(estimate logit, double peak) {
    double value = exp(logit.value - peak);
    return (estimate){value, value > 0 ? logit.error + (4 + 3 * (peak - logit.value)) * LAB_F32_ERROR : 0};
}

enum { PEAK, TOTAL, TOTAL_ERROR, SUMMARY_SIZE };

// Sums up the row or column of number `line`.
static void summarize(const matrix *m, uint64_t line, double *summary) {
    const wgf_softmax_desc *desc = m->inputs->desc;
    bool down = desc->along == WGF_ALONG_ROWS;
    uint64_t length = down ? desc->rows : desc->columns;
    double sink = desc->with_sinks ? LAB_AT(m->inputs, WGF_SOFTMAX_SINKS, m->head) : -INFINITY;
    double peak = sink, total = 0, error = 0;
    for (uint64_t i = 0; i < length; i++)
        peak = fmax(peak, logit(m, down ? i : line, down ? line : i).value);
    for (uint64_t i = 0; i <= length; i++) {
        estimate w = weight(i < length ? logit(m, down ? i : line, down ? line : i) : (estimate){sink, 0}, peak);
        total += w.value;
        error += w.value * w.error;
    }
    summary[PEAK] = peak;
    summary[TOTAL] = total;
    summary[TOTAL_ERROR] = error / total + lab_sum_error(length);
}

bool lab_softmax_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_softmax_desc *desc = inputs->desc;
    matrix m = {inputs, row->index[0], row->index[1], log2_slope(desc, (double)row->index[1])};
    bool down = desc->along == WGF_ALONG_ROWS;
    // All rows of a matrix share its columns' summaries. The memo starts with whose they are.
    double *summaries = row->memo + 1, number = (double)(m.batch * desc->heads + m.head + 1);
    if (!down) summarize(&m, row->index[2], summaries);
    for (uint64_t i = 0; down && row->memo[0] != number && i < desc->columns; i++)
        summarize(&m, i, summaries + i * SUMMARY_SIZE);
    row->memo[0] = number;

    for (uint64_t i = 0; i < desc->columns; i++) {
        const double *summary = summaries + (down ? i * SUMMARY_SIZE : 0);
        estimate w = weight(logit(&m, row->index[2], i), summary[PEAK]);
        row->want[i] = w.value / summary[TOTAL];
        row->slack[i] = row->want[i] * (w.error + summary[TOTAL_ERROR] + 4 * LAB_F32_ERROR);
    }
    return true;
}
