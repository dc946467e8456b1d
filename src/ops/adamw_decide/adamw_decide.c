#include "kernel/caps.h"
#include "kernel/simple.h"

#include <wgflash/ops/adamw.h>

#include <float.h>

#define DESC wgf_adamw_decide_desc

static const wgf_field fields[] = {
    WGF_SIZE_FIELD(tensors),
    WGF_FLOAT_FIELD(max_norm),
    WGF_SIZE_FIELD(growth_interval),
    WGF_NONZERO_FLOAT_FIELD(min_loss_scale),
    WGF_NONZERO_FLOAT_FIELD(max_loss_scale),
    WGF_RANGE_FIELD(reserved, 0, 0),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_ADAMW_DECIDE_SQUARES] = {"squares", .by_elements = true},
    [WGF_ADAMW_DECIDE_STATE] = {"state", .by_elements = true, .in_place = 1 << WGF_ADAMW_DECIDE_NEW_STATE},
    [WGF_ADAMW_DECIDE_NEW_STATE] = {"new_state", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->tensors) d->tensors = 1;
    if (d->min_loss_scale == 0) d->min_loss_scale = 1;
    if (d->max_loss_scale == 0) d->max_loss_scale = 0x1p24F;
    if (d->max_norm != 0 && d->max_norm < FLT_MIN)
        return wgf_invalid(problem, error, "max_norm is %g, but must be 0 or at least %g", d->max_norm, FLT_MIN);
    if (d->min_loss_scale < FLT_MIN || d->min_loss_scale > d->max_loss_scale) {
        return wgf_invalid(problem, error, "min_loss_scale is %g, but must be from %g to max_loss_scale, which is %g",
                           d->min_loss_scale, FLT_MIN, d->max_loss_scale);
    }
    WGF_DECLARE(problem, WGF_ADAMW_DECIDE_SQUARES, WGF_F32, d->tensors, WGF_ADAMW_SQUARES_WORDS);
    WGF_DECLARE(problem, WGF_ADAMW_DECIDE_STATE, WGF_I32, WGF_ADAMW_STATE_WORDS);
    WGF_DECLARE(problem, WGF_ADAMW_DECIDE_NEW_STATE, WGF_I32, WGF_ADAMW_STATE_WORDS);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_launch_add(launches, "ops/adamw_decide/plain.wgsl.jinja", 1, job->knobs[WGF_THREADS]);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, job->knobs[WGF_THREADS]));
    wgf_launch_u32(launch, "rows", d->tensors);
    wgf_launch_f32(launch, "max_norm", d->max_norm);
    wgf_launch_u32(launch, "growth_interval", d->growth_interval);
    wgf_launch_f32(launch, "min_loss_scale", d->min_loss_scale);
    wgf_launch_f32(launch, "max_loss_scale", d->max_loss_scale);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_adamw_decide_op = {"adamw_decide", WGF_OP_ADAMW_DECIDE, sizeof(DESC), fields, slots, describe,
                                    variants};
