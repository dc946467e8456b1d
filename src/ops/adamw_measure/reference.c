// The sums of the squares of the small, middling and large gradients, and whether one is not finite.
#include "lab/op.h"

#include <wgflash/ops/adamw.h>

bool lab_adamw_measure_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_adamw_measure_desc *desc = inputs->desc;
    for (uint32_t i = 0; i < desc->count; i++) {
        double size = fabs(LAB_AT(inputs, WGF_ADAMW_MEASURE_GRADIENTS, i));
        int range = (size >= 0x1p-50) + (size >= 0x1p40);
        if (!isfinite(size)) row->want[3] = 1;
        if (size >= 0x1p-126) row->want[range] += ldexp(size * size, 176 * (1 - range));
    }
    for (int range = 0; range < 3; range++) {
        if (row->want[3] == 1 && isfinite(row->got[range])) row->want[range] = row->got[range];
        row->slack[range] = row->want[range] * lab_sum_error(desc->count);
    }
    return true;
}
