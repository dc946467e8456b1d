// One row of a look-up.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/gather.h>

#include <string.h>

bool lab_gather_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_gather_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_GATHER_LIVE_ROWS, desc->rows)) return false;
    double id = fmax(fmin(LAB_AT(inputs, WGF_GATHER_IDS, row->index[0]), desc->table_rows - 1.0), 0);
    const double *found = LAB_ROW(inputs, WGF_GATHER_TABLE, (uint64_t)id);
    if (desc->table_format) {
        lab_decode_row(desc->table_format, found, row);
    } else {
        memcpy(row->want, found, row->length * sizeof(double));
    }
    return true;
}
