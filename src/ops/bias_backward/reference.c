// The sums of the columns.
#include "lab/op.h"

#include <wgflash/ops/bias_backward.h>

bool lab_bias_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_bias_backward_desc *desc = inputs->desc;
    for (uint32_t i = 0; i < desc->rows + desc->accumulate; i++) {
        const double *terms =
            i < desc->rows ? LAB_ROW(inputs, WGF_BIAS_BACKWARD_D_OUT, i) : LAB_ROW(inputs, WGF_BIAS_BACKWARD_D_BIAS, 0);
        for (uint64_t j = 0; j < row->length; j++) {
            row->want[j] += terms[j];
            row->slack[j] += fabs(terms[j]) * lab_sum_error(desc->rows);
        }
    }
    return true;
}
