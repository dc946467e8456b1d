#include "kernel/teams.h"

#include <wgflash/ops/softmax_backward.h>

#include <math.h>

#define DESC wgf_softmax_backward_desc

// AXIS_LINES is whichever of the last two axes was not normalized.
enum { AXIS_BATCH = 1, AXIS_HEADS, AXIS_LINES };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(d_x_dtype),
    WGF_BATCH_FIELD(batch),
    WGF_BATCH_FIELD(heads),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_ENUM_FIELD(along, wgf_along_names, 0, WGF_ALONG_ROWS),
    WGF_NONZERO_FLOAT_FIELD(scale),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_x_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_SOFTMAX_BACKWARD_OUT] = {"out", .in_place = 1 << WGF_SOFTMAX_BACKWARD_D_X},
    [WGF_SOFTMAX_BACKWARD_D_OUT] = {"d_out", .in_place = 1 << WGF_SOFTMAX_BACKWARD_D_X},
    [WGF_SOFTMAX_BACKWARD_D_X] = {"d_x", .output = true},
    {0},
};

// Kernels see the axis that was normalized last.
static void declare(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const DESC *d = problem->desc;
    wgf_tensor *tensor =
        WGF_DECLARE(problem, slot, dtype, wgf_batch_size(d->batch), wgf_batch_size(d->heads), d->rows, d->columns);
    if (d->along == WGF_ALONG_ROWS) *tensor = wgf_tensor_swap(*tensor, 2, 3);
    WGF_FOLLOW(tensor, AXIS_BATCH, AXIS_HEADS, AXIS_LINES);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    if (!d->d_x_dtype) d->d_x_dtype = d->dtype;
    if (d->scale == 0) d->scale = 1;
    declare(problem, WGF_SOFTMAX_BACKWARD_OUT, d->dtype);
    declare(problem, WGF_SOFTMAX_BACKWARD_D_OUT, d->dtype);
    declare(problem, WGF_SOFTMAX_BACKWARD_D_X, d->d_x_dtype);
    for (uint32_t axis = AXIS_BATCH; axis <= AXIS_LINES; axis++)
        wgf_problem_axis(problem, axis, problem->tensors[0].shape[axis - AXIS_BATCH]);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/softmax_backward/teams.wgsl.jinja", wgf_teams_held(job), 1);
    float early = fmaxf(fabsf(d->scale), 1);
    wgf_launch_f32(launch, "early_scale", early);
    wgf_launch_f32(launch, "late_scale", d->scale / early);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_hold_several, build);
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_softmax_backward_op = {
    "softmax_backward", WGF_OP_SOFTMAX_BACKWARD, sizeof(DESC), fields, slots, describe, variants};
