#include "ops/softmax/softmax.h"

#include "base/sizes.h"
#include "kernel/teams.h"

#define DESC wgf_softmax_desc

// AXIS_LINES is whichever of the last two axes is not normalized.
enum { AXIS_BATCH = 1, AXIS_HEADS, AXIS_LINES };

// Within these, a slope times the shrink of weights.wgsl.jinja is never 0, which would make NaN of an infinite mask.
static const float most_scale = 1e18F, most_bias = 60;

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(mask_dtype),
    WGF_BATCH_FIELD(batch),
    WGF_BATCH_FIELD(heads),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_ENUM_FIELD(along, wgf_along_names, 0, WGF_ALONG_ROWS),
    WGF_NONZERO_FLOAT_FIELD(scale),
    WGF_FLOAT_FIELD(max_bias),
    WGF_FLAG_FIELD(with_mask),
    WGF_FLAG_FIELD(with_sinks),
    WGF_SIZE_FIELD(mask_batch),
    WGF_SIZE_FIELD(mask_heads),
    WGF_SIZE_FIELD(mask_rows),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(mask_strides),
    WGF_STRIDES_FIELD(sinks_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_SOFTMAX_X] = {"x", .in_place = 1 << WGF_SOFTMAX_OUT},
    [WGF_SOFTMAX_OUT] = {"out", .output = true},
    [WGF_SOFTMAX_MASK] = {.name = "mask"},
    [WGF_SOFTMAX_SINKS] = {"sinks", .by_elements = true},
    {0},
};

// Puts the axis that is normalized last. A mask that repeats along an axis cannot be cut there.
static void arrange(const DESC *d, wgf_tensor *tensor) {
    *tensor = wgf_tensor_slice(*tensor, 2, 0, d->rows);
    if (d->along == WGF_ALONG_ROWS) *tensor = wgf_tensor_swap(*tensor, 2, 3);
    WGF_FOLLOW(tensor, tensor->shape[0] == d->batch ? AXIS_BATCH : 0, tensor->shape[1] == d->heads ? AXIS_HEADS : 0,
               AXIS_LINES);
}

static wgf_status describe_mask(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->mask_dtype) d->mask_dtype = d->dtype;
    if (!d->mask_batch) d->mask_batch = 1;
    if (!d->mask_heads) d->mask_heads = 1;
    if (!d->mask_rows) d->mask_rows = d->rows;
    if (d->batch % d->mask_batch != 0) {
        return wgf_invalid(problem, error, "mask_batch is %u, but must divide batch, %u", d->mask_batch, d->batch);
    }
    if (d->heads % d->mask_heads != 0) {
        return wgf_invalid(problem, error, "mask_heads is %u, but must divide heads, %u", d->mask_heads, d->heads);
    }
    if (d->mask_rows < d->rows) {
        return wgf_invalid(problem, error, "mask_rows is %u, but must be at least rows, %u", d->mask_rows, d->rows);
    }
    arrange(d, WGF_DECLARE(problem, WGF_SOFTMAX_MASK, d->mask_dtype, d->mask_batch, d->mask_heads, d->mask_rows,
                           d->columns));
    return WGF_OK;
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->scale == 0) d->scale = 1;
    d->batch = wgf_batch_size(d->batch);
    d->heads = wgf_batch_size(d->heads);
    if (d->scale > most_scale || d->scale < -most_scale) {
        return wgf_invalid(problem, error, "scale is %g, but must be from %g to %g", d->scale, -most_scale, most_scale);
    }
    if (d->max_bias < 0 || d->max_bias > most_bias) {
        return wgf_invalid(problem, error, "max_bias is %g, but must be from 0 to %g", d->max_bias, most_bias);
    }
    if (d->max_bias > 0 && !d->with_mask) {
        return wgf_invalid(problem, error, "max_bias is %g, but there is no mask for its slopes to scale", d->max_bias);
    }
    wgf_problem_axis(problem, AXIS_BATCH, d->batch);
    wgf_problem_axis(problem, AXIS_HEADS, d->heads);
    wgf_problem_axis(problem, AXIS_LINES, d->along == WGF_ALONG_ROWS ? d->columns : d->rows);
    arrange(d, WGF_DECLARE(problem, WGF_SOFTMAX_X, d->dtype, d->batch, d->heads, d->rows, d->columns));
    arrange(d, WGF_DECLARE(problem, WGF_SOFTMAX_OUT, d->out_dtype, d->batch, d->heads, d->rows, d->columns));
    if (d->with_sinks) WGF_FOLLOW(WGF_DECLARE(problem, WGF_SOFTMAX_SINKS, WGF_F32, d->heads), AXIS_HEADS);
    return d->with_mask ? describe_mask(problem, error) : WGF_OK;
}

static void add_mask_uniforms(const wgf_problem *problem, wgf_launch *launch) {
    const DESC *d = problem->desc;
    const wgf_tensor *mask = &problem->tensors[WGF_SOFTMAX_MASK];
    uint64_t first_head = problem->axes[AXIS_HEADS].first, whole_heads = wgf_ceil_pow2((uint64_t)d->heads + 1) / 2;
    wgf_launch_u32(launch, "mask_batch", d->mask_batch);
    wgf_launch_u32(launch, "mask_heads", d->mask_heads);
    wgf_launch_u32(launch, "mask_first_batch", mask->follows[0] ? 0 : problem->axes[AXIS_BATCH].first);
    wgf_launch_u32(launch, "mask_first_head", mask->follows[1] ? 0 : first_head);
    wgf_launch_u32(launch, "first_head", first_head);
    wgf_launch_u32(launch, "whole_heads", whole_heads);
    wgf_launch_f32(launch, "log2_slope_step", -d->max_bias / (float)(2 * whole_heads));
}

// A power of two that brings scale * x + mask within a quarter of f32's range, and so changes no rounding.
static float shrink_for(float scale) {
    float shrink = 0.125F;
    while (scale * shrink > 0.125F || scale * shrink < -0.125F)
        shrink /= 2;
    return shrink;
}

void wgf_softmax_stage(wgf_launch *launch, const DESC *desc, const char *stage) {
    const float log2_e = 1.44269504F;
    float shrink = shrink_for(desc->scale);
    wgf_launch_name(launch, "stage", stage);
    wgf_launch_f32(launch, "shrink", shrink);
    wgf_launch_f32(launch, "scale", desc->scale * shrink);
    wgf_launch_f32(launch, "to_log2", log2_e / shrink);
}

static wgf_launch *add_stage(wgf_launches *launches, const char *stage, uint32_t parts) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/softmax/teams.wgsl.jinja", wgf_teams_held(job), parts);
    wgf_softmax_stage(launch, d, stage);
    if (d->with_mask) add_mask_uniforms(job->problem, launch);
    return launch;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    uint32_t parts = wgf_teams_parts(job);
    if (parts == 1) {
        add_stage(launches, wgf_teams_held(job) ? "whole" : "twice", 1);
        return;
    }
    wgf_tensor partials = wgf_teams_partials(launches, parts);
    wgf_launch *measure = add_stage(launches, "measure", parts);
    measure->operands[WGF_SOFTMAX_OUT].tensor = measure->operands[WGF_SOFTMAX_SINKS].tensor = (wgf_tensor){0};
    wgf_launch_operand(measure, "partials", partials, true);
    wgf_launch_operand(add_stage(launches, "finish", parts), "partials", partials, false);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_hold_or_cut, build);
static const wgf_variant *const variants[] = {&wgf_softmax_strips, &teams, NULL};

const wgf_op wgf_softmax_op = {"softmax", WGF_OP_SOFTMAX, sizeof(DESC), fields, slots, describe, variants};
