// One row of softmax's gradient.
#include "lab/op.h"

#include <wgflash/ops/softmax_backward.h>

// Along rows, every row of a plane needs the same sums down its columns. The memo keeps them, their errors, and
// which plane they are of.
static void sum_columns(const lab_inputs *inputs, const lab_row *row, double *sums, double *magnitudes) {
    const wgf_softmax_backward_desc *desc = inputs->desc;
    double plane = (double)(row->index[0] * wgf_batch_size(desc->heads) + row->index[1] + 1);
    if (row->memo[2 * row->length] == plane) return;
    row->memo[2 * row->length] = plane;
    for (uint64_t i = 0; i < row->length; i++)
        sums[i] = magnitudes[i] = 0;
    for (uint32_t down = 0; down < desc->rows; down++) {
        const double *out = LAB_ROW(inputs, WGF_SOFTMAX_BACKWARD_OUT, row->index[0], row->index[1], down);
        const double *d_out = LAB_ROW(inputs, WGF_SOFTMAX_BACKWARD_D_OUT, row->index[0], row->index[1], down);
        for (uint64_t i = 0; i < row->length; i++) {
            sums[i] += out[i] * d_out[i];
            magnitudes[i] += fabs(out[i] * d_out[i]);
        }
    }
}

bool lab_softmax_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_softmax_backward_desc *desc = inputs->desc;
    const double *out = lab_find(inputs, WGF_SOFTMAX_BACKWARD_OUT, row->index);
    const double *d_out = lab_find(inputs, WGF_SOFTMAX_BACKWARD_D_OUT, row->index);
    bool along_rows = desc->along == WGF_ALONG_ROWS;
    double *sums = row->memo, *magnitudes = row->memo + row->length;
    if (along_rows) {
        sum_columns(inputs, row, sums, magnitudes);
    } else {
        sums[0] = magnitudes[0] = 0;
        for (uint64_t i = 0; i < row->length; i++) {
            sums[0] += out[i] * d_out[i];
            magnitudes[0] += fabs(out[i] * d_out[i]);
        }
    }
    double sum_error = lab_sum_error(along_rows ? desc->rows : desc->columns);
    for (uint64_t i = 0; i < row->length; i++) {
        uint64_t line = along_rows ? i : 0;
        double factor = desc->scale * out[i];
        row->want[i] = factor * (d_out[i] - sums[line]);
        row->slack[i] = fabs(factor) * magnitudes[line] * sum_error + 3 * LAB_F32_ERROR * fabs(row->want[i]);
    }
    return true;
}
