// One row of a look-up.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/gather.h>

#include <string.h>

static void decode_nbits(const lab_inputs *inputs, uint64_t id, const lab_row *row) {
    static const uint32_t slots[] = {WGF_GATHER_TABLE, WGF_GATHER_SCALES, WGF_GATHER_ZERO_POINTS};
    const wgf_gather_desc *desc = inputs->desc;
    lab_nbits_row found = lab_find_nbits_row(inputs, desc->table_format, slots, (const uint64_t[WGF_MAX_RANK]){id});
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] = lab_nbits_value(&found, i, i / desc->block_size);
        row->slack[i] = 2 * LAB_F32_ERROR * fabs(row->want[i]); // a difference, and a product
    }
}

bool lab_gather_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_gather_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_GATHER_LIVE_ROWS, desc->rows)) return false;
    double id = fmax(fmin(LAB_AT(inputs, WGF_GATHER_IDS, row->index[0]), desc->table_rows - 1.0), 0);
    const double *found = LAB_ROW(inputs, WGF_GATHER_TABLE, (uint64_t)id);
    if (wgf_code_bits(desc->table_format)) {
        decode_nbits(inputs, (uint64_t)id, row);
    } else if (desc->table_format) {
        lab_decode_row(desc->table_format, found, row);
    } else {
        memcpy(row->want, found, row->length * sizeof(double));
    }
    return true;
}
