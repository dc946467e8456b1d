// Cross-entropy's launches: the count of rows, a team for each row, and the mean loss.
#include "kernel/teams.h"
#include "base/sizes.h"
#include "kernel/caps.h"
#include "ops/cross_entropy/cross_entropy.h"

#include <math.h>

#define DESC wgf_cross_entropy_desc

enum { LOGITS = WGF_CROSS_ENTROPY_LOGITS, D_LOGITS = WGF_CROSS_ENTROPY_D_LOGITS };

static bool has_aligned_rows(const wgf_tensor *tensor) {
    return !tensor->dtype || (tensor->strides[1] == 1 && tensor->strides[0] % WGF_RUN == 0);
}

// Teams move 16-bit rows in runs only if nothing is left over. So from rows with a padded stride, this cuts what is.
static wgf_problem without_ends(const wgf_problem *problem) {
    const DESC *d = problem->desc;
    wgf_problem body = *problem;
    bool is_aligned = has_aligned_rows(&body.tensors[LOGITS]) && has_aligned_rows(&body.tensors[D_LOGITS]);
    if (is_aligned && d->dtype != WGF_F32 && d->columns > WGF_RUN)
        body.tensors[LOGITS].shape[1] = body.tensors[D_LOGITS].shape[1] = wgf_round_down(d->columns, WGF_RUN);
    return body;
}

static void choose_knobs(wgf_job *job) {
    const wgf_problem *problem = job->problem, body = without_ends(problem);
    job->problem = &body;
    wgf_teams_choose_to_hold_or_reread(job);
    job->problem = problem;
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
    wgf_launch_elements(launch, "labels", job->problem->tensors[WGF_CROSS_ENTROPY_LABELS], false);
    wgf_launch_elements(launch, "losses", losses, false);
    wgf_launch_elements(launch, "result", result, true);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "rows", d->rows);
    add_ignored_label(launch, d);
}

// A store of half a word would slow every store to its binding. So the teams leave the gradients of the ends in
// scratch, and a launch of their own moves them.
static void add_ends(wgf_launches *launches, wgf_launch *teams, uint64_t body_columns) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    const wgf_tensor *tensors = job->problem->tensors;
    uint64_t rows = tensors[LOGITS].shape[0], columns = d->columns - body_columns;
    wgf_tensor ends = columns ? wgf_tensor_slice(tensors[LOGITS], 1, body_columns, columns) : (wgf_tensor){0};
    wgf_launch_operand(teams, "ends", ends, false);
    wgf_launch_u32(teams, "end_columns", columns);
    if (columns == 0 || !d->with_d_logits) return;
    wgf_tensor d_ends = wgf_launch_scratch(launches, d->dtype, (const uint64_t[]){rows, WGF_RUN}, 2);
    wgf_launch_operand(teams, "d_ends", d_ends, true);

    uint32_t threads = wgf_usual_threads(job->caps);
    wgf_launch *move =
        wgf_launch_add(launches, "ops/cross_entropy/ends.wgsl.jinja", wgf_ceil_div(rows, threads), threads);
    move->operand_count = 0;
    wgf_launch_operand(move, "d_ends", d_ends, false);
    wgf_launch_operand(move, "ends", wgf_tensor_slice(tensors[D_LOGITS], 1, body_columns, columns), true);
    wgf_launch_u32(move, "rows", rows);
    wgf_launch_u32(move, "end_columns", columns);
}

static wgf_launch *add_teams(wgf_launches *launches, const wgf_problem *body) {
    const wgf_job *job = launches->job;
    wgf_job body_job = *job;
    body_job.problem = body;
    launches->job = &body_job;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/cross_entropy/teams.wgsl.jinja", wgf_teams_held(&body_job), 1);
    launches->job = job;
    return launch;
}

static void add_rows(wgf_launches *launches, wgf_tensor losses, wgf_tensor count) {
    const wgf_job *job = launches->job;
    // A run whose elements lie a team apart could reach into the end, and would count it twice.
    const wgf_problem body = wgf_teams_move_runs(job) ? without_ends(job->problem) : *job->problem;
    const DESC *d = body.desc;
    wgf_launch *launch = add_teams(launches, &body);
    wgf_launch_drop(launch, 1U << WGF_CROSS_ENTROPY_LOSS);
    launch->operands[WGF_CROSS_ENTROPY_LOSSES].tensor = losses;
    wgf_launch_operand(launch, "count", count, false);
    add_ignored_label(launch, d);
    wgf_launch_u32(launch, "first_row", body.axes[AXIS_ROWS].first);
    wgf_launch_u32(launch, "classes", d->classes);
    wgf_launch_f32(launch, "spread", d->smoothing / (float)d->classes);
    wgf_launch_f32(launch, "on_label", 1 - d->smoothing);
    wgf_launch_f32(launch, "scale", d->scale);
    const float shrink = 0.25F; // see softmax/weights.wgsl.jinja
    wgf_launch_f32(launch, "shrink", shrink);
    wgf_launch_f32(launch, "to_log2", 1.44269504F / shrink);
    wgf_launch_f32(launch, "nan", NAN); // WGSL has no way to write one
    add_ends(launches, launch, body.tensors[LOGITS].shape[1]);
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

const wgf_variant wgf_cross_entropy_teams = WGF_TEAMS_VARIANT(choose_knobs, build);
