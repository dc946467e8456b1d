#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/launch.h"

#include <wgflash/ops/layer_norm.h>

#define DESC wgf_layer_norm_desc

enum { AXIS_ROWS = 1 };
enum { THREADS, TEAM };

// The most runs that an invocation keeps in registers. Longer rows are read three times instead.
enum { MAX_HELD = 4 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_FLOAT_FIELD(epsilon),
    WGF_FLAG_FIELD(with_gain),
    WGF_FLAG_FIELD(with_bias),
    WGF_FLAG_FIELD(with_residual),
    WGF_FLAG_FIELD(with_sum),
    WGF_FLAG_FIELD(with_live_rows),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(residual_strides),
    WGF_STRIDES_FIELD(sum_strides),
    WGF_STRIDES_FIELD(gain_strides),
    WGF_STRIDES_FIELD(bias_strides),
    {0},
};

enum { EITHER_OUTPUT = 1 << WGF_LAYER_NORM_OUT | 1 << WGF_LAYER_NORM_SUM };

static const wgf_slot slots[] = {
    [WGF_LAYER_NORM_X] = {"x", .in_place = EITHER_OUTPUT},
    [WGF_LAYER_NORM_OUT] = {"out", .output = true},
    [WGF_LAYER_NORM_GAIN] = {.name = "gain"},
    [WGF_LAYER_NORM_BIAS] = {.name = "bias"},
    [WGF_LAYER_NORM_RESIDUAL] = {"residual", .in_place = EITHER_OUTPUT},
    [WGF_LAYER_NORM_SUM] = {"sum", .output = true},
    [WGF_LAYER_NORM_LIVE_ROWS] = {"live_rows", .steers = true},
    {0},
};

static void declare_rows(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const DESC *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, d->rows, d->columns), AXIS_ROWS);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->epsilon == 0) d->epsilon = 1e-5F;
    if (d->epsilon < 0) return wgf_invalid(problem, error, "epsilon is %g, but must not be negative", d->epsilon);
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    declare_rows(problem, WGF_LAYER_NORM_X, d->dtype);
    declare_rows(problem, WGF_LAYER_NORM_OUT, d->out_dtype);
    if (d->with_residual) declare_rows(problem, WGF_LAYER_NORM_RESIDUAL, d->dtype);
    if (d->with_sum) declare_rows(problem, WGF_LAYER_NORM_SUM, d->dtype);
    if (d->with_gain) WGF_DECLARE(problem, WGF_LAYER_NORM_GAIN, d->dtype, d->columns);
    if (d->with_bias) WGF_DECLARE(problem, WGF_LAYER_NORM_BIAS, d->dtype, d->columns);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_LAYER_NORM_LIVE_ROWS, WGF_I32, 1);
    return WGF_OK;
}

static void choose_knobs(wgf_job *job) {
    const DESC *d = job->problem->desc;
    job->knobs[THREADS] = wgf_usual_threads(job->caps);
    // Two runs or so each keep enough loads in flight.
    uint64_t team = wgf_ceil_pow2(wgf_ceil_div(d->columns, (uint64_t)2 * WGF_RUN));
    job->knobs[TEAM] = (uint32_t)wgf_min(wgf_max(team, 4), job->knobs[THREADS]);
}

static const char *refuse(const wgf_job *job) {
    if (job->knobs[TEAM] > job->knobs[THREADS]) return "its team is larger than its workgroup";
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS], job->knobs[THREADS] * sizeof(float));
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_axis *rows = &job->problem->axes[AXIS_ROWS];
    uint32_t threads = job->knobs[THREADS];
    uint64_t workgroups = wgf_ceil_div(rows->count, threads / job->knobs[TEAM]);
    wgf_launch *launch = wgf_launch_add(launches, "ops/layer_norm/teams.wgsl.jinja", workgroups, threads);
    uint64_t held = wgf_ceil_div(d->columns, (uint64_t)job->knobs[TEAM] * WGF_RUN);
    wgf_launch_int(launch, "held", held <= MAX_HELD ? held : 0);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_rows(launch, rows);
    wgf_launch_u32(launch, "columns", d->columns);
    wgf_launch_f32(launch, "epsilon", d->epsilon);
}

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {64, 128, 256}},
    [TEAM] = {"team", {4, 8, 16, 32, 64, 128, 256}},
    {0},
};
static const wgf_variant teams = {"teams", 0, knobs, choose_knobs, refuse, NULL, build};
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_layer_norm_op = {"layer_norm", WGF_OP_LAYER_NORM, sizeof(DESC), fields, slots, describe, variants};
