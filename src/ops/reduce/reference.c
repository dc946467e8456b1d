// One element of a reduction.
#include "lab/op.h"

#include <wgflash/ops/reduce.h>

bool lab_reduce_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_reduce_desc *desc = inputs->desc;
    bool down = desc->along == WGF_ALONG_ROWS;
    uint64_t length = down ? desc->rows : desc->columns, kept = row->index[1], best_at = 0;
    double sum = 0, magnitude = 0, best = -INFINITY;
    for (uint64_t i = 0; i < length; i++) {
        double x = LAB_AT(inputs, WGF_REDUCE_X, row->index[0], down ? i : kept, down ? kept : i);
        sum += x;
        magnitude += fabs(x);
        if (isnan(best) || x <= best) continue;
        best = x;
        best_at = i;
    }
    if (desc->mode == WGF_REDUCE_MAX || desc->mode == WGF_REDUCE_ARGMAX) {
        row->want[0] = desc->mode == WGF_REDUCE_MAX ? best : (double)best_at;
        return true;
    }
    double divisor = desc->mode == WGF_REDUCE_MEAN ? (double)length : 1;
    row->want[0] = sum / divisor;
    row->slack[0] = (magnitude * lab_sum_error(length) + 3 * LAB_F32_ERROR * fabs(sum)) / divisor;
    return true;
}
