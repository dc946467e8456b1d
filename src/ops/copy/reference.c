// One row of a copy.
#include "lab/op.h"

#include <wgflash/ops/copy.h>

#include <string.h>

bool lab_copy_reference(const lab_inputs *inputs, const lab_row *row) {
    memcpy(row->want, lab_find(inputs, WGF_COPY_X, row->index), row->length * sizeof(double));
    return true;
}
