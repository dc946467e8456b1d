#include "base/sizes.h"
#include "kernel/simple.h"

#include <wgflash/ops/adamw.h>

#include <float.h>
#include <inttypes.h>
#include <math.h>

#define DESC wgf_adamw_desc

enum { AXIS_ELEMENTS = 1 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(copy_dtype),
    WGF_SIZE_FIELD(count),
    WGF_SIZE_FIELD(undecayed),
    WGF_NONZERO_FLOAT_FIELD(beta1),
    WGF_NONZERO_FLOAT_FIELD(beta2),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
    WGF_FLOAT_FIELD(weight_decay),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_ADAMW_GRADIENTS] = {.name = "gradients"},
    [WGF_ADAMW_WEIGHTS] = {"weights", .in_place = 1 << WGF_ADAMW_NEW_WEIGHTS},
    [WGF_ADAMW_M] = {"m", .in_place = 1 << WGF_ADAMW_NEW_M},
    [WGF_ADAMW_V] = {"v", .in_place = 1 << WGF_ADAMW_NEW_V},
    [WGF_ADAMW_STATE] = {"state", .by_elements = true},
    [WGF_ADAMW_LEARNING_RATE] = {"learning_rate", .by_elements = true},
    [WGF_ADAMW_NEW_WEIGHTS] = {"new_weights", .output = true},
    [WGF_ADAMW_NEW_M] = {"new_m", .output = true},
    [WGF_ADAMW_NEW_V] = {"new_v", .output = true},
    [WGF_ADAMW_COPY] = {"copy", .output = true},
    {0},
};

static wgf_status settle_beta(const wgf_problem *problem, const char *name, float *beta, float usual,
                              wgf_error *error) {
    if (*beta == 0) *beta = usual;
    if (*beta > 0 && *beta < 1) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %g, but must lie between 0 and 1", name, *beta);
}

static wgf_status settle_fields(const wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    WGF_TRY(settle_beta(problem, "beta1", &d->beta1, 0.9F, error));
    WGF_TRY(settle_beta(problem, "beta2", &d->beta2, 0.999F, error));
    if (d->epsilon == 0) d->epsilon = 1e-8F;
    if (d->epsilon < FLT_MIN)
        return wgf_invalid(problem, error, "epsilon is %g, but must be at least %g", d->epsilon, FLT_MIN);
    if (d->weight_decay < 0)
        return wgf_invalid(problem, error, "weight_decay is %g, but must not be negative", d->weight_decay);
    if (d->undecayed <= d->count) return WGF_OK;
    return wgf_invalid(problem, error, "undecayed is %" PRIu32 ", but count is only %" PRIu32, d->undecayed, d->count);
}

static void declare_flat(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, problem->axes[AXIS_ELEMENTS].total), AXIS_ELEMENTS);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    WGF_TRY(settle_fields(problem, error));
    wgf_problem_axis(problem, AXIS_ELEMENTS, d->count);
    declare_flat(problem, WGF_ADAMW_GRADIENTS, d->dtype);
    for (uint32_t i = 0; i < 3; i++) {
        declare_flat(problem, WGF_ADAMW_WEIGHTS + i, WGF_F32);
        declare_flat(problem, WGF_ADAMW_NEW_WEIGHTS + i, WGF_F32);
    }
    if (d->copy_dtype) declare_flat(problem, WGF_ADAMW_COPY, d->copy_dtype);
    WGF_DECLARE(problem, WGF_ADAMW_STATE, WGF_I32, WGF_ADAMW_STATE_WORDS);
    WGF_DECLARE(problem, WGF_ADAMW_LEARNING_RATE, WGF_F32, 1);
    return WGF_OK;
}

// Adds a launch for `count` of the piece's elements, from `first` on.
static void add_launch(const wgf_job *job, wgf_launches *launches, uint64_t first, uint64_t count) {
    const DESC *d = job->problem->desc;
    uint32_t threads = job->knobs[WGF_THREADS];
    uint64_t workgroups = wgf_ceil_div(count, (uint64_t)threads * WGF_RUN);
    wgf_launch *launch = wgf_launch_add(launches, "ops/adamw/plain.wgsl.jinja", workgroups, threads);
    for (uint32_t slot = 0; slot < launch->operand_count; slot++) {
        wgf_tensor *tensor = &launch->operands[slot].tensor;
        if (tensor->follows[0]) *tensor = wgf_tensor_slice(*tensor, 0, first, count);
    }
    uint64_t decayed = d->count - d->undecayed;
    wgf_launch_u32(launch, "count", count);
    wgf_launch_u32(launch, "decayed", decayed - wgf_min(decayed, job->problem->axes[AXIS_ELEMENTS].first + first));
    wgf_launch_f32(launch, "beta1", d->beta1);
    wgf_launch_f32(launch, "beta2", d->beta2);
    wgf_launch_f32(launch, "rest1", 1 - d->beta1);
    wgf_launch_f32(launch, "rest2", 1 - d->beta2);
    wgf_launch_f32(launch, "log_beta1", logf(d->beta1));
    wgf_launch_f32(launch, "log_beta2", logf(d->beta2));
    wgf_launch_f32(launch, "epsilon", d->epsilon);
    wgf_launch_f32(launch, "weight_decay", d->weight_decay);
}

// A ragged end has a launch of its own, so that all before it moves in whole runs.
static void build(const wgf_job *job, wgf_launches *launches) {
    uint64_t count = job->problem->axes[AXIS_ELEMENTS].count, whole = wgf_round_down(count, WGF_RUN);
    add_launch(job, launches, 0, whole);
    add_launch(job, launches, whole, count - whole);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_adamw_op = {"adamw", WGF_OP_ADAMW, sizeof(DESC), fields, slots, describe, variants};
