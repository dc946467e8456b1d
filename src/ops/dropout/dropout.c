#include "kernel/dropout.h"
#include "base/sizes.h"
#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/dropout.h>

#include <string.h>

#define DESC wgf_dropout_desc

enum { AXIS_BATCH = 1, AXIS_PLANES, AXIS_ROWS, AXIS_COLUMNS };

enum { BAND = WGF_DROPOUT_BAND };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_ELEMENTWISE_FIELDS,
    WGF_FLOAT_FIELD(probability),
    WGF_RANGE_FIELD(offset, 0, UINT32_MAX),
    WGF_FLAG_FIELD(with_residual),
    WGF_FLAG_FIELD(with_bytes),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(residual_strides),
    WGF_STRIDES_FIELD(bytes_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_DROPOUT_X] = {"x", .in_place = 1 << WGF_DROPOUT_OUT},
    [WGF_DROPOUT_OUT] = {"out", .output = true},
    [WGF_DROPOUT_RANDOM] = {"random", .by_elements = true},
    [WGF_DROPOUT_RESIDUAL] = {"residual", .in_place = 1 << WGF_DROPOUT_OUT},
    [WGF_DROPOUT_BYTES] = {"bytes", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    WGF_TRY(wgf_dropout_check(problem, "probability", d->probability, error));
    WGF_DECLARE(problem, WGF_DROPOUT_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    WGF_DECLARE(problem, WGF_DROPOUT_OUT, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    if (d->with_residual) WGF_DECLARE(problem, WGF_DROPOUT_RESIDUAL, d->out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    if (d->with_bytes) WGF_DECLARE(problem, WGF_DROPOUT_BYTES, WGF_U8, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    problem->axes[AXIS_ROWS].grain = BAND;
    WGF_DECLARE(problem, WGF_DROPOUT_RANDOM, WGF_I32, 4); // after the axes, none of which cuts it
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_axis *axes = job->problem->axes;
    // The bytes depend on all four indices, so no axes are joined.
    wgf_folded unfolded;
    memcpy(unfolded.tensors, job->problem->tensors, sizeof unfolded.tensors);
    memcpy(unfolded.shape, unfolded.tensors[WGF_DROPOUT_X].shape, sizeof unfolded.shape);
    uint64_t rows = axes[AXIS_ROWS].count, down = rows / BAND * 2 + wgf_min(wgf_ceil_div(rows % BAND, 8), 2);
    wgf_launch *launch = wgf_elementwise_grid(launches, "ops/dropout/plain.wgsl.jinja", &unfolded, down,
                                              wgf_ceil_div(axes[AXIS_COLUMNS].count, WGF_RUN), job->knobs[WGF_THREADS]);
    wgf_launch_rows(launch, &axes[AXIS_ROWS]);
    wgf_launch_u32(launch, "first_column", axes[AXIS_COLUMNS].first);
    wgf_launch_u32(launch, "first_plane", axes[AXIS_BATCH].first * axes[AXIS_PLANES].total + axes[AXIS_PLANES].first);
    wgf_launch_u32(launch, "all_planes", axes[AXIS_PLANES].total);
    wgf_launch_dropout(launch, d->probability, d->offset);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_dropout_op = {"dropout", WGF_OP_DROPOUT, sizeof(DESC), fields, slots, describe, variants};
