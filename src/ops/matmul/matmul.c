#include "ops/matmul/matmul.h"

#include "ops/activations.h"

#include <string.h>

#define DESC wgf_matmul_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(m),
    WGF_SIZE_FIELD(n),
    WGF_SIZE_FIELD(k),
    WGF_FLAG_FIELD(transpose_a),
    WGF_FLAG_FIELD(transpose_b),
    WGF_ENUM_FIELD(activation, activation_names, 0, WGF_ACTIVATION_RELU_SQUARED),
    WGF_FLAG_FIELD(with_bias),
    WGF_FLAG_FIELD(with_residual),
    WGF_FLAG_FIELD(with_live_rows),
    WGF_STRIDES_FIELD(a_strides),
    WGF_STRIDES_FIELD(b_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(residual_strides),
    WGF_STRIDES_FIELD(bias_strides),
    WGF_ENUM_FIELD(b_format, wgf_block_format_names, 0, WGF_BLOCKS_UINT8),
    WGF_SIZE_FIELD(block_size),
    WGF_FLAG_FIELD(with_zero_points),
    WGF_ENUM_FIELD(zero_points_dtype, wgf_dtype_names, 0, WGF_U8),
    WGF_STRIDES_FIELD(scales_strides),
    WGF_STRIDES_FIELD(zero_points_strides),
    WGF_STRIDES_FIELD(outer_strides),
    WGF_BATCH_FIELD(outer_batch),
    WGF_FLAG_FIELD(with_block_indices),
    WGF_SIZE_FIELD(block_indices_length),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
    WGF_FLAG_FIELD(with_gain),
    WGF_FLAG_FIELD(with_gate),
    WGF_STRIDES_FIELD(gain_strides),
    WGF_STRIDES_FIELD(gate_strides),
    WGF_FLAG_FIELD(with_sum),
    WGF_FLAG_FIELD(with_saved_sum),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(bias_dtype),
    WGF_FLAG_FIELD(f16_runs),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_MATMUL_A] = {.name = "a"},
    [WGF_MATMUL_B] = {.name = "b"},
    [WGF_MATMUL_OUT] = {"out", .output = true},
    [WGF_MATMUL_BIAS] = {.name = "bias"},
    [WGF_MATMUL_RESIDUAL] = {"residual", .in_place = 1 << WGF_MATMUL_OUT},
    [WGF_MATMUL_LIVE_ROWS] = {"live_rows", .steers = true},
    [WGF_MATMUL_SCALES] = {"scales", .by_elements = true},
    [WGF_MATMUL_ZERO_POINTS] = {"zero_points", .by_elements = true},
    [WGF_MATMUL_BLOCK_INDICES] = {"block_indices", .by_elements = true},
    [WGF_MATMUL_GAIN] = {.name = "gain"},
    [WGF_MATMUL_GATE] = {.name = "gate"},
    [WGF_MATMUL_SUM] = {"sum", .output = true},
    [WGF_MATMUL_SAVED_SUM] = {"saved_sum", .in_place = 1 << WGF_MATMUL_OUT},
    {0},
};

wgf_tensor *wgf_matmul_declare(wgf_problem *problem, uint32_t slot, uint32_t dtype, wgf_matmul_side rows,
                               wgf_matmul_side columns) {
    const DESC *d = problem->desc;
    const uint64_t shape[] = {d->outer_batch, d->batch, rows.size, columns.size};
    uint64_t strides[WGF_MAX_RANK] = {d->outer_strides[slot == WGF_MATMUL_GATE ? WGF_MATMUL_A : slot]};
    const wgf_field *inner = wgf_field_of_strides(fields, slots[slot].name);
    memcpy(strides + 1, (const char *)d + inner->offset, sizeof d->a_strides);
    wgf_tensor *tensor = wgf_problem_declare_strided(problem, slot, dtype, shape, strides, WGF_MAX_RANK);
    WGF_FOLLOW(tensor, AXIS_OUTER, AXIS_BATCH, rows.axis, columns.axis);
    return tensor;
}

static void declare_factor(wgf_problem *problem, uint32_t slot, uint8_t axis, bool k_last) {
    const DESC *d = problem->desc;
    wgf_matmul_side side = {problem->axes[axis].total, axis}, k = {d->k, AXIS_K};
    uint32_t dtype = slot == WGF_MATMUL_A && d->with_gain ? WGF_F32 : d->dtype;
    wgf_tensor *tensor = wgf_matmul_declare(problem, slot, dtype, k_last ? side : k, k_last ? k : side);
    if (!k_last) *tensor = wgf_tensor_swap(*tensor, 2, 3);
}

static void declare_result(wgf_problem *problem, uint32_t slot) {
    const DESC *d = problem->desc;
    wgf_matmul_declare(problem, slot, d->out_dtype, (wgf_matmul_side){d->m, AXIS_M}, (wgf_matmul_side){d->n, AXIS_N});
}

static wgf_status declare_gain(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    WGF_TRY(wgf_require(problem, "with_gate", d->with_gate, 0, "with a gain", error));
    if (d->epsilon == 0) d->epsilon = 1e-5F;
    if (d->epsilon < 0) return wgf_invalid(problem, error, "epsilon is %g, but must not be negative", d->epsilon);
    WGF_DECLARE(problem, WGF_MATMUL_GAIN, WGF_F32, d->k);
    problem->axes[AXIS_K].grain = wgf_max(d->k, 1); // a norm needs its whole row
    return WGF_OK;
}

static wgf_status declare_sum(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (!d->with_sum && !d->with_saved_sum) return WGF_OK;
    WGF_TRY(wgf_require(problem, "with_gate", d->with_gate, 0, "with a sum or a saved sum", error));
    if (d->with_sum) WGF_TRY(wgf_require(problem, "with_saved_sum", d->with_saved_sum, 0, "with a sum", error));
    uint32_t slot = d->with_sum ? WGF_MATMUL_SUM : WGF_MATMUL_SAVED_SUM;
    problem->stored[slot] = problem->stored[WGF_MATMUL_OUT];
    problem->tensors[slot] = problem->tensors[WGF_MATMUL_OUT];
    problem->stored[slot].slot = problem->tensors[slot].slot = slot;
    return WGF_OK;
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (!d->bias_dtype) d->bias_dtype = d->dtype;
    d->batch = wgf_batch_size(d->batch);
    d->outer_batch = wgf_batch_size(d->outer_batch);
    wgf_problem_axis(problem, AXIS_OUTER, d->outer_batch);
    wgf_problem_axis(problem, AXIS_BATCH, d->batch);
    wgf_problem_axis(problem, AXIS_M, d->m);
    wgf_problem_axis(problem, AXIS_N, d->n);
    wgf_problem_axis(problem, AXIS_K, d->k);
    problem->axes[AXIS_K].is_summed = true;
    declare_factor(problem, WGF_MATMUL_A, AXIS_M, !d->transpose_a);
    if (!d->b_format) declare_factor(problem, WGF_MATMUL_B, AXIS_N, d->transpose_b);
    WGF_TRY(wgf_matmul_declare_blocks(problem, error));
    declare_result(problem, WGF_MATMUL_OUT);
    WGF_TRY(declare_sum(problem, error));
    if (d->with_residual) declare_result(problem, WGF_MATMUL_RESIDUAL);
    if (d->with_bias) WGF_FOLLOW(WGF_DECLARE(problem, WGF_MATMUL_BIAS, d->bias_dtype, d->n), AXIS_N);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_MATMUL_LIVE_ROWS, WGF_I32, 1);
    if (d->with_gate) declare_factor(problem, WGF_MATMUL_GATE, AXIS_M, !d->transpose_a);
    return d->with_gain ? declare_gain(problem, error) : WGF_OK;
}

const char *wgf_matmul_refuse_making_a(const wgf_job *job) {
    const DESC *d = job->problem->desc;
    return d->with_gain || d->with_gate ? "it takes no gain or gate" : NULL;
}

bool wgf_matmul_runs_along_k(const wgf_problem *problem, uint32_t slot) {
    const wgf_tensor *tensor = &problem->tensors[slot];
    return tensor->strides[3] == 1 || tensor->strides[2] != 1;
}

static const wgf_variant *const variants[] = {&wgf_matmul_rows, &wgf_matmul_matrix, &wgf_matmul_tiled, NULL};

const wgf_op wgf_matmul_op = {"matmul", WGF_OP_MATMUL, sizeof(DESC), fields, slots, describe, variants};
