// One row of a table's gradient.
#include "lab/op.h"

#include <wgflash/ops/gather_backward.h>

static void add_row(const lab_row *row, const double *terms) {
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] += terms[i];
        row->slack[i] += fabs(terms[i]);
    }
}

bool lab_gather_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_gather_backward_desc *desc = inputs->desc;
    const double *ids = LAB_ROW(inputs, WGF_GATHER_BACKWARD_IDS, 0);
    uint64_t terms = desc->accumulate;
    if (desc->accumulate) add_row(row, LAB_ROW(inputs, WGF_GATHER_BACKWARD_D_TABLE, row->index[0]));
    for (uint32_t i = 0; i < desc->rows; i++) {
        if (fmax(fmin(ids[i], desc->table_rows - 1.0), 0) != (double)row->index[0]) continue;
        add_row(row, LAB_ROW(inputs, WGF_GATHER_BACKWARD_D_OUT, i));
        terms++;
    }
    for (uint64_t i = 0; i < row->length; i++)
        row->slack[i] *= terms > 1 ? lab_sum_error(terms) : 0;
    return true;
}
