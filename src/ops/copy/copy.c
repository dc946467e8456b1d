#include "base/sizes.h"
#include "kernel/simple.h"

#include <wgflash/ops/copy.h>

#define DESC wgf_copy_desc

enum { AXIS_ROWS = 1, AXIS_COLUMNS };

static const wgf_field fields[] = {
    WGF_ENUM_FIELD(dtype, wgf_dtype_names, WGF_F32, WGF_I32),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_COPY_X] = {"x", .in_place = 1 << WGF_COPY_OUT},
    [WGF_COPY_OUT] = {"out", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    const DESC *d = problem->desc;
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    wgf_problem_axis(problem, AXIS_COLUMNS, d->columns);
    for (uint32_t slot = WGF_COPY_X; slot <= WGF_COPY_OUT; slot++)
        WGF_FOLLOW(WGF_DECLARE(problem, slot, d->dtype, d->rows, d->columns), AXIS_ROWS, AXIS_COLUMNS);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    uint64_t rows = job->problem->axes[AXIS_ROWS].count;
    uint64_t columns = job->problem->axes[AXIS_COLUMNS].count;
    uint64_t workgroups = wgf_ceil_div(rows * wgf_ceil_div(columns, WGF_RUN), job->knobs[WGF_THREADS]);
    wgf_launch *launch = wgf_launch_add(launches, "ops/copy/plain.wgsl.jinja", workgroups, job->knobs[WGF_THREADS]);
    launch->bit_exact = true;
    wgf_launch_u32(launch, "rows", rows);
    wgf_launch_u32(launch, "columns", columns);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_copy_op = {"copy", WGF_OP_COPY, sizeof(DESC), fields, slots, describe, variants};
