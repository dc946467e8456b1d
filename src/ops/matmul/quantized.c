// A quantized B: its tensors, and what the shaders need to decode it.
#include "ops/matmul/matmul.h"

#include <inttypes.h>

// These rows stay whole where A is cut along k, since a piece could end within a block.
static void declare_rows(wgf_problem *problem, uint32_t slot, uint32_t dtype, uint64_t length) {
    const wgf_matmul_desc *d = problem->desc;
    wgf_matmul_declare(problem, slot, dtype, (wgf_matmul_side){d->n, AXIS_N}, (wgf_matmul_side){length, 0});
}

static wgf_status declare_block_indices(wgf_problem *problem, wgf_error *error) {
    wgf_matmul_desc *d = problem->desc;
    if (!wgf_code_bits(d->b_format)) {
        return wgf_invalid(problem, error, "with_block_indices is set, but b_format is %s, which has no use for it",
                           wgf_block_format_names[d->b_format]);
    }
    if (!d->block_indices_length) d->block_indices_length = d->k;
    if (d->block_indices_length < d->k) {
        return wgf_invalid(problem, error,
                           "block_indices_length is %" PRIu32 ", but must be at least k, which is %" PRIu32,
                           d->block_indices_length, d->k);
    }
    WGF_DECLARE(problem, WGF_MATMUL_BLOCK_INDICES, WGF_I32, d->block_indices_length);
    return WGF_OK;
}

wgf_status wgf_matmul_declare_blocks(wgf_problem *problem, wgf_error *error) {
    wgf_matmul_desc *d = problem->desc;
    wgf_quantization quantization = {
        d->b_format, d->k, d->dtype, "b_format", "k", d->with_zero_points, &d->block_size, &d->zero_points_dtype};
    wgf_row_lengths lengths;
    WGF_TRY(wgf_measure_rows(problem, &quantization, &lengths, error));
    if (d->with_block_indices) WGF_TRY(declare_block_indices(problem, error));
    if (!d->b_format) return WGF_OK;

    d->transpose_b = 1;
    problem->axes[AXIS_K].grain = WGF_GROUP;
    declare_rows(problem, WGF_MATMUL_B, WGF_U8, lengths.bytes);
    if (wgf_code_bits(d->b_format)) declare_rows(problem, WGF_MATMUL_SCALES, d->dtype, lengths.scales);
    if (d->with_zero_points) declare_rows(problem, WGF_MATMUL_ZERO_POINTS, d->zero_points_dtype, lengths.zero_points);
    return wgf_need_contiguous_rows(problem, WGF_MATMUL_B, error);
}

wgf_tensor wgf_matmul_find_units(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *problem = job->problem;
    const wgf_matmul_desc *d = problem->desc;
    const uint32_t threads = 128, team = 32;
    wgf_tensor units = wgf_launch_scratch(launches, WGF_F32, problem->tensors[WGF_MATMUL_B].shape, 3);
    uint64_t workgroups = wgf_ceil_div(wgf_tensor_elements(&units), threads / team);
    wgf_launch *launch = wgf_launch_add(launches, "ops/matmul/units.wgsl.jinja", workgroups, threads);
    for (uint32_t slot = 0; slot < WGF_MATMUL_SCALES; slot++) {
        if (slot != WGF_MATMUL_B) launch->operands[slot].tensor = (wgf_tensor){0};
    }
    wgf_launch_elements(launch, "units", units, true);
    wgf_launch_quantized(launch, WGF_MATMUL_B, d->b_format, d->block_size, d->k);
    bool has_whole_codes = wgf_code_bits(d->b_format) && d->zero_points_dtype == WGF_U8;
    wgf_launch_flag(launch, "scales_bound_weights", has_whole_codes && d->k > 0);
    wgf_launch_int(launch, "team", team);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "count", wgf_tensor_elements(&units));
    wgf_launch_u32(launch, "batches", units.shape[1]);
    wgf_launch_u32(launch, "columns", units.shape[2]);
    wgf_launch_u32(launch, "k", d->k);
    return units;
}
