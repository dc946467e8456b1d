#include "kernel/caps.h"
#include "kernel/launch.h"

#include <wgflash/ops/pool.h>

#define DESC wgf_pool_desc

enum { THREADS };

static const char *const mode_names[] = {"mean", "first", "last", "max", "mean_sqrt_length", "weighted_mean", NULL};

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_SIZE_FIELD(max_seqs),
    WGF_SIZE_FIELD(max_tokens),
    WGF_SIZE_FIELD(columns),
    WGF_ENUM_FIELD(mode, mode_names, 0, WGF_POOLING_WEIGHTED_MEAN),
    WGF_FLAG_FIELD(normalize),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(seq_starts_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_POOL_X] = {.name = "x"},
    [WGF_POOL_SEQ_STARTS] = {"seq_starts", .by_elements = true},
    [WGF_POOL_OUT] = {"out", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    WGF_DECLARE(problem, WGF_POOL_X, d->dtype, d->max_tokens, d->columns);
    WGF_DECLARE(problem, WGF_POOL_SEQ_STARTS, WGF_I32, d->max_seqs + 1);
    WGF_DECLARE(problem, WGF_POOL_OUT, d->out_dtype, d->max_seqs, d->columns);
    return WGF_OK;
}

static void choose_knobs(wgf_job *job) {
    const DESC *d = job->problem->desc;
    job->knobs[THREADS] = d->columns <= 64 * WGF_RUN ? 64 : wgf_usual_threads(job->caps);
}

static const char *refuse(const wgf_job *job) {
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS], 2 * sizeof(float) * job->knobs[THREADS]);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_launch_add(launches, "ops/pool/plain.wgsl.jinja", d->max_seqs, job->knobs[THREADS]);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, job->knobs[THREADS]));
    wgf_launch_name(launch, "mode", mode_names[d->mode]);
    wgf_launch_flag(launch, "normalize", d->normalize);
    wgf_launch_u32(launch, "tokens", d->max_tokens);
    wgf_launch_u32(launch, "columns", d->columns);
}

static const wgf_knob knobs[] = {[THREADS] = {"threads", {64, 128, 256}}, {0}};
static const wgf_variant plain = {
    .name = "plain",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
};
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_pool_op = {"pool", WGF_OP_POOL, sizeof(DESC), fields, slots, describe, variants};
