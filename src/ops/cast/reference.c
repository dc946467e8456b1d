// One row of a cast. Its padding is the zeros that the row starts as.
#include "lab/op.h"

#include <wgflash/ops/cast.h>

bool lab_cast_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_cast_desc *desc = inputs->desc;
    if (row->index[2] >= desc->rows) return true;
    const double *x = lab_find(inputs, WGF_CAST_X, row->index);
    for (uint32_t i = 0; i < desc->columns; i++)
        row->want[i] = x[i] * desc->scale;
    return true;
}
