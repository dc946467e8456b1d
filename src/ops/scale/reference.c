// One row of scale x + bias.
#include "lab/op.h"

#include <wgflash/ops/scale.h>

bool lab_scale_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_scale_desc *desc = inputs->desc;
    const double *x = lab_find(inputs, WGF_SCALE_X, row->index);
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] = desc->scale * x[i] + desc->bias;
        row->slack[i] = LAB_F32_ERROR * fabs(desc->scale * x[i]); // WGSL's fma may round the product
    }
    return true;
}
