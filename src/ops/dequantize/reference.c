// One row of a dequantization.
#include "lab/linear.h"

bool lab_dequantize_reference(const lab_inputs *inputs, const lab_row *row) {
    for (uint64_t i = 0; i < row->length; i++) {
        double steps = LAB_AT(inputs, WGF_LINEAR_X, row->index[0], row->index[1], i) -
                       lab_linear_parameter(inputs, WGF_LINEAR_ZERO_POINT, row, i);
        row->want[i] = steps * lab_linear_parameter(inputs, WGF_LINEAR_SCALE, row, i);
        if (steps != (float)steps) row->slack[i] = fabs(row->want[i]) * LAB_F32_ERROR;
    }
    return true;
}
