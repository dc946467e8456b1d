// One row of an activation's gradient.
#include "lab/elementwise.h"

#include <wgflash/ops/unary_backward.h>

bool lab_unary_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_unary_backward_desc *desc = inputs->desc;
    const double *x = lab_find(inputs, WGF_UNARY_BACKWARD_X, row->index);
    const double *d_out = lab_find(inputs, WGF_UNARY_BACKWARD_D_OUT, row->index);
    for (uint64_t i = 0; i < row->length; i++)
        lab_backward_through(desc->activation, x[i], d_out[i], row, i);
    return true;
}
