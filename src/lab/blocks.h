// Quantized blocks on the host, for references and shapes.
#ifndef WGF_LAB_BLOCKS_H
#define WGF_LAB_BLOCKS_H

#include "kernel/blocks.h"
#include "lab/shapes.h"

// The values of e2m1's codes 0 to 7. Those from 8 on are their negatives.
extern const double lab_e2m1_magnitudes[8];

// Decodes group number `group` of a row of bytes in one of ggml's formats. It is exact.
void lab_decode_group(uint32_t format, const double *bytes, uint64_t group, double values[WGF_GROUP]);

// Decodes a whole row, for an operator whose output is that.
void lab_decode_row(uint32_t format, const double *bytes, const lab_row *row);

// A row in one of MatMulNBits's formats.
typedef struct lab_nbits_row {
    uint32_t bits;
    const double *bytes, *scales, *zero_points; // the last may be NULL
    bool packs_zero_points;
} lab_nbits_row;

// Finds the row at `index` of the inputs in these three slots.
lab_nbits_row lab_find_nbits_row(const lab_inputs *inputs, uint32_t format, const uint32_t slots[3],
                                 const uint64_t index[WGF_MAX_RANK]);

// Value number `i` of the row, with the scale and zero point of `block`.
double lab_nbits_value(const lab_nbits_row *row, uint64_t i, uint64_t block);

// How many values a row of the input in `slot` holds. Refuses one that is not whole blocks of a ggml format.
wgf_status lab_count_block_values(const lab_call *call, uint32_t slot, uint32_t format, uint32_t *count,
                                  wgf_error *error);

// Fills in a row of bytes with the blocks of `x`. It is encode_blocks' reference.
void lab_encode_row(uint32_t format, const double *x, const lab_row *row);

#endif
