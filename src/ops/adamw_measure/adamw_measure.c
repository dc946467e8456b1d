#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/simple.h"

#include <wgflash/ops/adamw.h>

#define DESC wgf_adamw_measure_desc

enum { AXIS_ELEMENTS = 1 };

static const wgf_field fields[] = {WGF_FLOAT_DTYPE_FIELD(dtype), WGF_SIZE_FIELD(count), {0}};

static const wgf_slot slots[] = {
    [WGF_ADAMW_MEASURE_GRADIENTS] = {.name = "gradients"},
    [WGF_ADAMW_MEASURE_SQUARES] = {"squares", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    const DESC *d = problem->desc;
    wgf_problem_axis(problem, AXIS_ELEMENTS, d->count);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_ADAMW_MEASURE_GRADIENTS, d->dtype, d->count), AXIS_ELEMENTS);
    WGF_DECLARE(problem, WGF_ADAMW_MEASURE_SQUARES, WGF_F32, WGF_ADAMW_SQUARES_WORDS);
    return WGF_OK;
}

// Of the problem's two tensors, the launch keeps the one in `slot`.
static wgf_launch *add_launch(wgf_launches *launches, const char *shader, uint64_t workgroups, uint32_t slot,
                              wgf_tensor partials) {
    const wgf_job *job = launches->job;
    wgf_launch *launch = wgf_launch_add(launches, shader, workgroups, job->knobs[WGF_THREADS]);
    launch->operands[0] = launch->operands[slot];
    launch->operands[1] = (wgf_operand){"partials", partials, !slots[slot].output, .by_elements = true};
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, job->knobs[WGF_THREADS]));
    return launch;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    enum { MOST_PARTS = 2048, LEAST_RUNS = 4 };
    const wgf_axis *elements = &job->problem->axes[AXIS_ELEMENTS];
    uint64_t least = (uint64_t)job->knobs[WGF_THREADS] * LEAST_RUNS * WGF_RUN;
    const uint64_t shape[] = {wgf_min(wgf_ceil_div(elements->count, least), MOST_PARTS), WGF_ADAMW_SQUARES_WORDS};
    wgf_tensor partials = wgf_launch_scratch(launches, WGF_F32, shape, 2);

    wgf_launch *parts =
        add_launch(launches, "ops/adamw_measure/parts.wgsl.jinja", shape[0], WGF_ADAMW_MEASURE_GRADIENTS, partials);
    wgf_launch_u32(parts, "count", elements->count);

    wgf_launch *total =
        add_launch(launches, "ops/adamw_measure/total.wgsl.jinja", 1, WGF_ADAMW_MEASURE_SQUARES, partials);
    wgf_launch_u32(total, "rows", shape[0]);
    wgf_launch_u32(total, "continues", elements->first > 0);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_adamw_measure_op = {"adamw_measure", WGF_OP_ADAMW_MEASURE, sizeof(DESC), fields, slots, describe,
                                     variants};
