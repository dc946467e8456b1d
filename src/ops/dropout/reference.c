// One row of dropout, or of its random bytes.
#include "kernel/dropout.h"
#include "lab/op.h"
#include "lab/philox.h"

#include <wgflash/ops/dropout.h>

bool lab_dropout_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_dropout_desc *desc = inputs->desc;
    lab_random random = lab_random_of(inputs, WGF_DROPOUT_RANDOM);
    random.offset += desc->offset;
    const uint64_t *at = row->index, plane = at[0] * wgf_batch_size(desc->planes) + at[1];
    for (uint64_t j = 0; j < row->length; j++) {
        uint8_t byte = lab_philox_byte(random, plane, at[2], j);
        if (row->slot == WGF_DROPOUT_BYTES) {
            row->want[j] = byte;
            continue;
        }
        double gain = byte <= wgf_dropout_most_kept(desc->probability) ? wgf_dropout_factor(desc->probability) : 0;
        double kept = LAB_AT(inputs, WGF_DROPOUT_X, at[0], at[1], at[2], j) * gain;
        row->want[j] = kept + (desc->with_residual ? LAB_AT(inputs, WGF_DROPOUT_RESIDUAL, at[0], at[1], at[2], j) : 0);
        row->slack[j] = gain > 0 ? LAB_F32_ERROR * (2 * fabs(kept) + fabs(row->want[j])) : 0;
    }
    return true;
}
