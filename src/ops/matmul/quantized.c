// A quantized B: its tensors, and what the shaders need to decode it.
#include "ops/matmul/matmul.h"

#include <inttypes.h>

enum { LEAST_BLOCK = 16, USUAL_BLOCK = 32 };

// K follows no axis of the problem, since a piece could end within a block.
static void declare_rows(wgf_problem *problem, uint32_t slot, uint32_t dtype, uint64_t length) {
    const wgf_matmul_desc *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, d->batch, d->n, length), AXIS_BATCH, AXIS_N);
}

static wgf_status declare_nbits(wgf_problem *problem, uint64_t *row_bytes, wgf_error *error) {
    wgf_matmul_desc *d = problem->desc;
    if (!d->block_size) d->block_size = USUAL_BLOCK;
    if (d->block_size < LEAST_BLOCK || d->block_size != wgf_ceil_pow2(d->block_size)) {
        return wgf_invalid(problem, error, "block_size is %" PRIu32 ", but must be a power of two, and at least %d",
                           d->block_size, LEAST_BLOCK);
    }
    uint64_t blocks = wgf_ceil_div(d->k, d->block_size), bits = wgf_code_bits(d->b_format);
    *row_bytes = blocks * d->block_size * bits / 8;
    declare_rows(problem, WGF_MATMUL_SCALES, d->dtype, blocks);
    if (!d->with_zero_points) return WGF_OK;

    if (!d->zero_points_dtype) d->zero_points_dtype = WGF_U8;
    bool packed = d->zero_points_dtype == WGF_U8;
    if (!packed && d->zero_points_dtype != d->dtype) {
        return wgf_invalid(problem, error, "zero_points_dtype is %s, but must be u8 or %s",
                           wgf_dtype_names[d->zero_points_dtype], wgf_dtype_names[d->dtype]);
    }
    declare_rows(problem, WGF_MATMUL_ZERO_POINTS, d->zero_points_dtype,
                 packed ? wgf_ceil_div(blocks * bits, 8) : blocks);
    return WGF_OK;
}

wgf_status wgf_matmul_declare_blocks(wgf_problem *problem, wgf_error *error) {
    wgf_matmul_desc *d = problem->desc;
    uint64_t row_bytes = 0;
    WGF_TRY(wgf_code_bits(d->b_format) ? declare_nbits(problem, &row_bytes, error)
                                       : wgf_ggml_row_bytes(problem, d->b_format, "k", d->k, &row_bytes, error));
    d->transpose_b = 1;
    declare_rows(problem, WGF_MATMUL_B, WGF_U8, row_bytes);
    return wgf_need_contiguous_rows(problem, WGF_MATMUL_B, error);
}

void wgf_matmul_launch_blocks(const wgf_problem *problem, wgf_launch *launch) {
    const wgf_matmul_desc *d = problem->desc;
    wgf_launch_blocks(launch, WGF_MATMUL_B, d->b_format);
    if (!wgf_code_bits(d->b_format)) return;
    uint32_t block_shift = 0;
    while (1U << block_shift < d->block_size)
        block_shift++;
    wgf_launch_flag(launch, "blocks_of_16", d->block_size == LEAST_BLOCK);
    wgf_launch_u32(launch, "block_shift", block_shift);
    wgf_launch_u32(launch, "row_bytes", problem->tensors[WGF_MATMUL_B].shape[2]);
}

wgf_tensor wgf_matmul_find_units(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *problem = job->problem;
    const uint32_t threads = 128, team = 32;
    wgf_tensor units = wgf_launch_scratch(launches, WGF_F32, problem->tensors[WGF_MATMUL_B].shape, 2);
    uint64_t workgroups = wgf_ceil_div(wgf_tensor_elements(&units), threads / team);
    wgf_launch *launch = wgf_launch_add(launches, "ops/matmul/units.wgsl.jinja", workgroups, threads);
    for (uint32_t slot = 0; slot < WGF_MATMUL_SCALES; slot++) {
        if (slot != WGF_MATMUL_B) launch->operands[slot].tensor = (wgf_tensor){0};
    }
    wgf_launch_operand(launch, "units", units, true);
    launch->operands[launch->operand_count - 1].by_elements = true;
    wgf_matmul_launch_blocks(problem, launch);
    wgf_launch_int(launch, "team", team);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "batches", units.shape[0]);
    wgf_launch_u32(launch, "columns", units.shape[1]);
    wgf_launch_u32(launch, "k", problem->axes[AXIS_K].count);
    return units;
}
