#include "kernel/teams.h"

#include <wgflash/ops/reduce.h>

#define DESC wgf_reduce_desc

// AXIS_KEPT is whichever of the last two axes is not reduced.
enum { AXIS_BATCH = 1, AXIS_KEPT };

static const char *const mode_names[] = {"sum", "mean", "max", "argmax", NULL};

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_ENUM_FIELD(out_dtype, wgf_dtype_names, 0, WGF_I32),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_ENUM_FIELD(along, wgf_along_names, 0, WGF_ALONG_ROWS),
    WGF_ENUM_FIELD(mode, mode_names, 0, WGF_REDUCE_ARGMAX),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_REDUCE_X] = {.name = "x"},
    [WGF_REDUCE_OUT] = {"out", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    bool gives_index = d->mode == WGF_REDUCE_ARGMAX;
    if (!d->out_dtype) d->out_dtype = gives_index ? WGF_I32 : d->dtype;
    if (gives_index ? d->out_dtype != WGF_I32 : !wgf_dtype_is_float(d->out_dtype)) {
        return wgf_invalid(problem, error, "out_dtype is %s, but %s gives %s", wgf_dtype_names[d->out_dtype],
                           mode_names[d->mode], gives_index ? "i32" : "f32, f16 or bf16");
    }
    d->batch = wgf_batch_size(d->batch);
    wgf_tensor *x = WGF_DECLARE(problem, WGF_REDUCE_X, d->dtype, d->batch, d->rows, d->columns);
    if (d->along == WGF_ALONG_ROWS) *x = wgf_tensor_swap(*x, 1, 2);
    if (x->shape[2] == 0 && d->mode != WGF_REDUCE_SUM) {
        return wgf_invalid(problem, error, "%s is 0, but there is no %s of nothing", wgf_along_names[d->along],
                           mode_names[d->mode]);
    }
    wgf_problem_axis(problem, AXIS_BATCH, d->batch);
    wgf_problem_axis(problem, AXIS_KEPT, x->shape[1]);
    WGF_FOLLOW(x, AXIS_BATCH, AXIS_KEPT);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_REDUCE_OUT, d->out_dtype, d->batch, x->shape[1]), AXIS_BATCH, AXIS_KEPT);
    return WGF_OK;
}

static wgf_launch *add_launch(wgf_launches *launches, uint32_t parts) {
    const DESC *d = launches->job->problem->desc;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/reduce/teams.wgsl.jinja", 0, parts);
    wgf_launch_name(launch, "mode", mode_names[d->mode]);
    return launch;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    uint32_t parts = wgf_teams_parts(job);
    wgf_launch *first = add_launch(launches, parts);
    if (parts == 1) return;
    wgf_tensor partials = wgf_teams_partials(launches, parts);
    first->operands[WGF_REDUCE_OUT].tensor = (wgf_tensor){0};
    wgf_launch_operand(first, "partials", partials, true);

    wgf_launch *second = add_launch(launches, 1);
    second->operands[WGF_REDUCE_X].tensor = (wgf_tensor){0};
    wgf_launch_operand(second, "partials", partials, false);
    wgf_launch_u32(second, "partial_count", parts);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_stream, build);
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_reduce_op = {"reduce", WGF_OP_REDUCE, sizeof(DESC), fields, slots, describe, variants};
