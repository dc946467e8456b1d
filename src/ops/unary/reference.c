// One row of an activation.
#include "lab/elementwise.h"

#include <wgflash/ops/unary.h>

bool lab_unary_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_unary_desc *desc = inputs->desc;
    const double *x = lab_find(inputs, WGF_UNARY_X, row->index);
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] = lab_activate(desc->activation, x[i]);
        row->slack[i] = lab_activation_error(desc->activation, x[i], 0);
    }
    return true;
}
