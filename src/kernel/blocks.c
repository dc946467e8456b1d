#include "kernel/blocks.h"

#include "base/sizes.h"
#include "kernel/simple.h"

#include <inttypes.h>

enum { LEAST_BLOCK = 16, USUAL_BLOCK = 32 };

const char *const wgf_block_format_names[] = {"none", "q4_0", "q5_0",  "q8_0",  "mxfp4", "q4_k",
                                              "q5_k", "q6_k", "uint2", "uint4", "uint8", NULL};

uint32_t wgf_code_bits(uint32_t format) {
    return format >= WGF_BLOCKS_UINT2 && format <= WGF_BLOCKS_UINT8 ? 2U << (format - WGF_BLOCKS_UINT2) : 0;
}

wgf_block wgf_ggml_block(uint32_t format) {
    static const uint32_t bytes[] = {
        [WGF_BLOCKS_Q4_0] = 18,  [WGF_BLOCKS_Q5_0] = 22,  [WGF_BLOCKS_Q8_0] = 34,  [WGF_BLOCKS_MXFP4] = 17,
        [WGF_BLOCKS_Q4_K] = 144, [WGF_BLOCKS_Q5_K] = 176, [WGF_BLOCKS_Q6_K] = 210,
    };
    return (wgf_block){format < WGF_BLOCKS_Q4_K ? 32 : 256, bytes[format]};
}

wgf_status wgf_ggml_row_bytes(const wgf_problem *problem, uint32_t format, const char *field, uint32_t values,
                              uint64_t *bytes, wgf_error *error) {
    wgf_block block = wgf_ggml_block(format);
    *bytes = (uint64_t)(values / block.values) * block.bytes;
    if (values % block.values == 0) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %" PRIu32 ", but a row of %s holds a multiple of %" PRIu32 " values",
                       field, values, wgf_block_format_names[format], block.values);
}

wgf_status wgf_need_contiguous_rows(const wgf_problem *problem, uint32_t slot, wgf_error *error) {
    const wgf_tensor *tensor = &problem->stored[slot];
    uint64_t step = tensor->strides[tensor->rank - 1];
    if (step == 1) return WGF_OK;
    return wgf_invalid(problem, error, "%s_strides ends in %" PRIu64 ", but the bytes of a row must be contiguous",
                       problem->op->slots[slot].name, step);
}

void wgf_launch_blocks(wgf_launch *launch, uint32_t slot, uint32_t format) {
    wgf_launch_name(launch, "blocks", launch->operands[slot].name);
    wgf_launch_name(launch, "block_format", wgf_block_format_names[format]);
    wgf_launch_int(launch, "code_bits", wgf_code_bits(format));
    if (wgf_code_bits(format)) return;
    wgf_launch_int(launch, "block_bytes", wgf_ggml_block(format).bytes);
    // Such blocks lie anywhere, however well their rows are aligned.
    launch->operands[slot].by_elements = wgf_ggml_block(format).bytes % 16 != 0;
}

static wgf_status measure_nbits(const wgf_problem *problem, const wgf_quantization *q, wgf_row_lengths *lengths,
                                wgf_error *error) {
    if (!*q->block_size) *q->block_size = USUAL_BLOCK;
    if (!*q->zero_points_dtype) *q->zero_points_dtype = WGF_U8;
    uint32_t size = *q->block_size, zeros_dtype = *q->zero_points_dtype;
    if (size < LEAST_BLOCK || size != wgf_ceil_pow2(size)) {
        return wgf_invalid(problem, error, "block_size is %" PRIu32 ", but must be a power of two, and at least %d",
                           size, LEAST_BLOCK);
    }
    if (q->with_zero_points && zeros_dtype != WGF_U8 && zeros_dtype != q->scales_dtype) {
        return wgf_invalid(problem, error, "zero_points_dtype is %s, but must be u8 or %s",
                           wgf_dtype_names[zeros_dtype], wgf_dtype_names[q->scales_dtype]);
    }
    uint64_t blocks = wgf_ceil_div(q->values, size), bits = wgf_code_bits(q->format);
    *lengths = (wgf_row_lengths){blocks * size * bits / 8, blocks,
                                 zeros_dtype == WGF_U8 ? wgf_ceil_div(blocks * bits, 8) : blocks};
    return WGF_OK;
}

wgf_status wgf_measure_rows(const wgf_problem *problem, const wgf_quantization *quantization, wgf_row_lengths *lengths,
                            wgf_error *error) {
    const wgf_quantization *q = quantization;
    *lengths = (wgf_row_lengths){0};
    if (wgf_code_bits(q->format)) return measure_nbits(problem, q, lengths, error);
    if (*q->block_size || q->with_zero_points) {
        return wgf_invalid(problem, error, "%s is set, but %s is %s, which has no use for it",
                           *q->block_size ? "block_size" : "with_zero_points", q->format_field,
                           wgf_block_format_names[q->format]);
    }
    return q->format ? wgf_ggml_row_bytes(problem, q->format, q->values_field, q->values, &lengths->bytes, error)
                     : WGF_OK;
}

void wgf_launch_quantized(wgf_launch *launch, uint32_t slot, uint32_t format, uint32_t block_size, uint32_t values) {
    wgf_launch_blocks(launch, slot, format);
    if (!wgf_code_bits(format)) return;
    const wgf_tensor *bytes = &launch->operands[slot].tensor;
    uint32_t block_shift = 0;
    while (1U << block_shift < block_size)
        block_shift++;
    wgf_launch_flag(launch, "blocks_of_16", block_size == LEAST_BLOCK);
    wgf_launch_flag(launch, "whole_groups", values % WGF_GROUP == 0);
    wgf_launch_u32(launch, "block_shift", block_shift);
    wgf_launch_u32(launch, "row_values", values);
    wgf_launch_u32(launch, "row_bytes", bytes->shape[bytes->rank - 1]);
}

wgf_status wgf_declare_conversion(wgf_problem *problem, const wgf_conversion *conversion, wgf_error *error) {
    enum { AXIS_ROWS = 1, AXIS_BLOCKS };
    const wgf_conversion *c = conversion;
    uint64_t row_bytes = 0;
    WGF_TRY(wgf_ggml_row_bytes(problem, c->format, "columns", c->columns, &row_bytes, error));
    wgf_problem_axis(problem, AXIS_ROWS, c->rows);
    wgf_problem_axis(problem, AXIS_BLOCKS, c->columns / wgf_ggml_block(c->format).values);
    WGF_FOLLOW(WGF_DECLARE(problem, c->blocks, WGF_U8, c->rows, row_bytes), AXIS_ROWS, AXIS_BLOCKS);
    WGF_FOLLOW(WGF_DECLARE(problem, c->floats, c->dtype, c->rows, c->columns), AXIS_ROWS, AXIS_BLOCKS);
    return wgf_need_contiguous_rows(problem, c->blocks, error);
}

wgf_launch *wgf_launch_conversion(wgf_launches *launches, const char *shader, uint32_t floats, uint32_t share) {
    const wgf_tensor *tensor = &launches->job->problem->tensors[floats];
    uint32_t threads = launches->job->knobs[WGF_THREADS];
    wgf_launch *launch =
        wgf_launch_add(launches, shader, wgf_ceil_div(wgf_tensor_elements(tensor) / share, threads), threads);
    wgf_launch_u32(launch, "rows", tensor->shape[0]);
    wgf_launch_u32(launch, "shares", tensor->shape[1] / share);
    return launch;
}
