// What operators share to take tensors of quantized blocks. The shaders' side is wgsl/blocks/decode.wgsl.jinja.
#ifndef WGF_KERNEL_BLOCKS_H
#define WGF_KERNEL_BLOCKS_H

#include "kernel/launch.h"

#include <wgflash/blocks.h>

// Shaders fetch this many values of a row at once, whatever the format.
enum { WGF_GROUP = 32 };

// Indexed by wgf_block_format, and ended by NULL.
extern const char *const wgf_block_format_names[];

typedef struct wgf_block {
    uint32_t values, bytes;
} wgf_block;

// The bits of a code in one of MatMulNBits's formats; 0 for any other.
uint32_t wgf_code_bits(uint32_t format);

// The block of one of ggml's formats.
wgf_block wgf_ggml_block(uint32_t format);

// The bytes of a row of `values` in one of ggml's formats. Refuses the field of that name unless it is whole blocks.
wgf_status wgf_ggml_row_bytes(const wgf_problem *problem, uint32_t format, const char *field, uint32_t values,
                              uint64_t *bytes, wgf_error *error);

// Refuses a declared tensor of bytes whose rows are not contiguous.
wgf_status wgf_need_contiguous_rows(const wgf_problem *problem, uint32_t slot, wgf_error *error);

// Gives a launch what decode.wgsl.jinja needs to read the operand in `slot`, in one of ggml's formats.
void wgf_launch_blocks(wgf_launch *launch, uint32_t slot, uint32_t format);

// ---- Operators that read rows in any format

// The fields of a desc that say how rows are quantized.
typedef struct wgf_quantization {
    uint32_t format, values, scales_dtype;
    const char *format_field, *values_field; // their names, for refusals
    uint32_t with_zero_points;
    uint32_t *block_size, *zero_points_dtype; // these get their defaults
} wgf_quantization;

// The elements in a row of each tensor.
typedef struct wgf_row_lengths {
    uint64_t bytes, scales, zero_points;
} wgf_row_lengths;

// Checks the fields, also where the format is none. Only MatMulNBits's formats have scales and zero points.
wgf_status wgf_measure_rows(const wgf_problem *problem, const wgf_quantization *quantization, wgf_row_lengths *lengths,
                            wgf_error *error);

// wgf_launch_blocks for any format. The launch's operands `scales`, `zero_points` and `block_indices` go with the rows.
void wgf_launch_quantized(wgf_launch *launch, uint32_t slot, uint32_t format, uint32_t block_size, uint32_t values);

// ---- Operators between rows of floats and rows of ggml's blocks

typedef struct wgf_conversion {
    uint32_t format, dtype, rows, columns;
    uint32_t blocks, floats; // slots
} wgf_conversion;

// Declares both tensors. The problem can be cut between rows, and between blocks.
wgf_status wgf_declare_conversion(wgf_problem *problem, const wgf_conversion *conversion, wgf_error *error);

// For a simple variant: adds a launch with an invocation for each `share` values in the slot `floats`. Its uniforms are
// `rows`, and the `shares` of a row.
wgf_launch *wgf_launch_conversion(wgf_launches *launches, const char *shader, uint32_t floats, uint32_t share);

#endif
