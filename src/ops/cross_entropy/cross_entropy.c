#include "kernel/caps.h"
#include "kernel/teams.h"

#include <wgflash/ops/cross_entropy.h>

#include <inttypes.h>
#include <math.h>

#define DESC wgf_cross_entropy_desc

enum { AXIS_ROWS = 1 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_SIZE_FIELD(rows),
    WGF_RANGE_FIELD(columns, 1, WGF_MAX_SIZE),
    WGF_SIZE_FIELD(classes),
    WGF_FLOAT_FIELD(smoothing),
    WGF_NONZERO_FLOAT_FIELD(scale),
    WGF_FLAG_FIELD(with_ignored_label),
    WGF_RANGE_FIELD(ignored_label, 0, INT32_MAX),
    WGF_FLAG_FIELD(with_losses),
    WGF_FLAG_FIELD(with_d_logits),
    WGF_FLAG_FIELD(with_loss_scale),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(logits_strides),
    WGF_STRIDES_FIELD(labels_strides),
    WGF_STRIDES_FIELD(losses_strides),
    WGF_STRIDES_FIELD(d_logits_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_CROSS_ENTROPY_LOGITS] = {"logits", .in_place = 1 << WGF_CROSS_ENTROPY_D_LOGITS},
    [WGF_CROSS_ENTROPY_LABELS] = {"labels", .by_elements = true},
    [WGF_CROSS_ENTROPY_LOSS] = {"loss", .output = true, .by_elements = true},
    [WGF_CROSS_ENTROPY_LOSSES] = {"losses", .output = true, .by_elements = true},
    [WGF_CROSS_ENTROPY_D_LOGITS] = {"d_logits", .output = true},
    [WGF_CROSS_ENTROPY_LOSS_SCALE] = {"loss_scale", .by_elements = true},
    {0},
};

static wgf_status check_fields(const wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (d->classes > d->columns) {
        return wgf_invalid(problem, error, "classes is %" PRIu32 ", but there are only %" PRIu32 " columns", d->classes,
                           d->columns);
    }
    if (d->smoothing < 0 || d->smoothing > 1)
        return wgf_invalid(problem, error, "smoothing is %g, but must be from 0 to 1", d->smoothing);
    if (!d->with_ignored_label)
        WGF_TRY(wgf_require(problem, "ignored_label", d->ignored_label, 0, "without with_ignored_label", error));
    if (d->with_d_logits) return WGF_OK;
    return wgf_require(problem, "with_loss_scale", d->with_loss_scale, 0, "without d_logits", error);
}

// Only the logits and their gradient are cut: the count and the mean need every label and every loss.
static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->classes) d->classes = d->columns;
    if (d->scale == 0) d->scale = 1;
    WGF_TRY(check_fields(problem, error));
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOGITS, d->dtype, d->rows, d->columns), AXIS_ROWS);
    WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LABELS, WGF_I32, d->rows);
    WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSS, WGF_F32, 1);
    if (d->with_losses) WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSSES, WGF_F32, d->rows);
    if (d->with_d_logits)
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_CROSS_ENTROPY_D_LOGITS, d->dtype, d->rows, d->columns), AXIS_ROWS);
    if (d->with_loss_scale) WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSS_SCALE, WGF_F32, 1);
    return WGF_OK;
}

static void add_ignored_label(wgf_launch *launch, const DESC *d) {
    wgf_launch_u32(launch, "ignored_label", d->with_ignored_label ? d->ignored_label : UINT32_MAX);
}

// Adds a launch of one workgroup over all rows. It writes `result`: the mean of `losses`, or without them the count.
static void add_total(wgf_launches *launches, wgf_tensor losses, wgf_tensor result) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    uint32_t threads = wgf_usual_threads(job->caps);
    wgf_launch *launch = wgf_launch_add(launches, "ops/cross_entropy/total.wgsl.jinja", 1, threads);
    launch->operand_count = 0;
    wgf_launch_operand(launch, "labels", job->problem->tensors[WGF_CROSS_ENTROPY_LABELS], false);
    wgf_launch_operand(launch, "losses", losses, false);
    wgf_launch_operand(launch, "result", result, true);
    for (uint32_t i = 0; i < launch->operand_count; i++)
        launch->operands[i].by_elements = true;
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "rows", d->rows);
    add_ignored_label(launch, d);
}

static void add_rows(wgf_launches *launches, wgf_tensor losses, wgf_tensor count) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/cross_entropy/teams.wgsl.jinja", wgf_teams_held(job), 1);
    launch->operands[WGF_CROSS_ENTROPY_LOSS].tensor = (wgf_tensor){0};
    launch->operands[WGF_CROSS_ENTROPY_LOSSES].tensor = losses;
    wgf_launch_operand(launch, "count", count, false);
    add_ignored_label(launch, d);
    wgf_launch_u32(launch, "first_row", job->problem->axes[AXIS_ROWS].first);
    wgf_launch_u32(launch, "classes", d->classes);
    wgf_launch_f32(launch, "per_class", 1 / (float)d->classes);
    wgf_launch_f32(launch, "smoothing", d->smoothing);
    wgf_launch_f32(launch, "scale", d->scale);
    const float shrink = 0.25F; // see softmax/weights.wgsl.jinja
    wgf_launch_f32(launch, "shrink", shrink);
    wgf_launch_f32(launch, "to_log2", 1.44269504F / shrink);
    wgf_launch_f32(launch, "nan", NAN); // WGSL has no way to write one
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_tensor *tensors = job->problem->tensors, none = {0};
    const wgf_axis *rows = &job->problem->axes[AXIS_ROWS];
    wgf_tensor count = d->with_d_logits ? wgf_launch_scratch(launches, WGF_F32, (const uint64_t[]){1}, 1) : none;
    wgf_tensor losses = tensors[WGF_CROSS_ENTROPY_LOSSES];
    if (!d->with_losses) losses = wgf_launch_scratch(launches, WGF_F32, &rows->total, 1);
    if (d->with_d_logits && rows->first == 0) add_total(launches, none, count);
    add_rows(launches, losses, count);
    if (rows->first + rows->count == rows->total) add_total(launches, losses, tensors[WGF_CROSS_ENTROPY_LOSS]);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_hold_or_reread, build);
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_cross_entropy_op = {"cross_entropy", WGF_OP_CROSS_ENTROPY, sizeof(DESC), fields, slots, describe,
                                     variants};
