// One row of decoded blocks.
#include "lab/blocks.h"
#include "lab/op.h"

#include <wgflash/ops/decode_blocks.h>

bool lab_decode_blocks_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_decode_blocks_desc *desc = inputs->desc;
    lab_decode_row(desc->format, LAB_ROW(inputs, WGF_DECODE_BLOCKS_BLOCKS, row->index[0]), row);
    return true;
}
