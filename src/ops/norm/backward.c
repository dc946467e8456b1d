// The gradients of both norms: their desc, and their two launches.
#include "base/sizes.h"
#include "kernel/caps.h"
#include "ops/norm/norm.h"

#include <wgflash/ops/norm_backward.h>

#define DESC wgf_norm_backward_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(d_out_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(gain_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(d_residual_dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_SIZE_FIELD(heads),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
    WGF_FLAG_FIELD(with_gain),
    WGF_FLAG_FIELD(with_d_sum),
    WGF_FLAG_FIELD(with_d_residual),
    WGF_FLAG_FIELD(with_d_gain),
    WGF_FLAG_FIELD(with_d_bias),
    WGF_FLAG_FIELD(accumulate),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_x_strides),
    WGF_STRIDES_FIELD(d_sum_strides),
    WGF_STRIDES_FIELD(d_residual_strides),
    WGF_STRIDES_FIELD(gain_strides),
    WGF_STRIDES_FIELD(d_gain_strides),
    WGF_STRIDES_FIELD(d_bias_strides),
    {0},
};

enum { D_GAIN = WGF_NORM_BACKWARD_D_GAIN, D_BIAS = WGF_NORM_BACKWARD_D_BIAS };
enum { PARAMETERS = 1 << D_GAIN | 1 << D_BIAS };
enum { EITHER_OUTPUT = 1 << WGF_NORM_BACKWARD_D_X | 1 << WGF_NORM_BACKWARD_D_RESIDUAL };

static const wgf_slot slots[] = {
    [WGF_NORM_BACKWARD_X] = {"x", .in_place = EITHER_OUTPUT},
    [WGF_NORM_BACKWARD_D_OUT] = {"d_out", .in_place = EITHER_OUTPUT},
    [WGF_NORM_BACKWARD_D_X] = {"d_x", .output = true},
    [WGF_NORM_BACKWARD_GAIN] = {.name = "gain"},
    [WGF_NORM_BACKWARD_D_SUM] = {"d_sum", .in_place = EITHER_OUTPUT},
    [WGF_NORM_BACKWARD_D_RESIDUAL] = {"d_residual", .output = true},
    [D_GAIN] = {"d_gain", .output = true, .by_elements = true},
    [D_BIAS] = {"d_bias", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->d_out_dtype) d->d_out_dtype = d->dtype;
    if (!d->gain_dtype) d->gain_dtype = d->dtype;
    if (!d->d_residual_dtype) d->d_residual_dtype = d->dtype;
    if (!d->heads) d->heads = 1;
    WGF_TRY(wgf_norm_describe(problem, (wgf_norm_rows){d->dtype, d->rows, d->heads, d->columns}, &d->epsilon, error));
    wgf_norm_declare_like_x(problem, WGF_NORM_BACKWARD_D_OUT, d->d_out_dtype);
    wgf_norm_declare_like_x(problem, WGF_NORM_BACKWARD_D_X, d->dtype);
    if (d->with_d_sum) wgf_norm_declare_like_x(problem, WGF_NORM_BACKWARD_D_SUM, d->dtype);
    if (d->with_d_residual) wgf_norm_declare_like_x(problem, WGF_NORM_BACKWARD_D_RESIDUAL, d->d_residual_dtype);
    if (d->with_gain) WGF_DECLARE(problem, WGF_NORM_BACKWARD_GAIN, d->gain_dtype, d->columns);
    if (d->with_d_gain) WGF_DECLARE(problem, D_GAIN, WGF_F32, d->columns);
    if (d->with_d_bias) WGF_DECLARE(problem, D_BIAS, WGF_F32, d->columns);
    if (d->accumulate) problem->added_to = PARAMETERS;
    return WGF_OK;
}

// ---- Launches

// Enough workgroups to fill a GPU, and few enough that their partial sums are a small part of the traffic.
enum { MOST_SUMMING_WORKGROUPS = 512, MOST_IN_SOFTWARE = 8, MOST_PARTIAL_BYTES = 16 << 20 };

// A workgroup of the second launch adds up this many columns: a sector of the cache.
enum { STRIP = 8 };

static const char *const partial_names[] = {[D_GAIN] = "gain_partials", [D_BIAS] = "bias_partials"};

static uint64_t partial_rows_each(const wgf_job *job) {
    return wgf_teams_held(job) ? 1 : wgf_teams_in_workgroup(job);
}

static const char *refuse(const wgf_job *job) {
    const DESC *d = job->problem->desc;
    const char *reason = wgf_teams_refuse_several(job);
    if (reason || (!d->with_d_gain && !d->with_d_bias)) return reason;
    uint64_t each = partial_rows_each(job);
    bool fits = each == 1 || each * d->columns * sizeof(float) <= job->caps->max_binding_bytes;
    return fits ? NULL : "the partial sums of a workgroup's teams do not fit in a binding";
}

// Lets each workgroup take several turns at the rows. Returns how many rows of partial sums they leave.
static uint64_t thin_out(wgf_launch *launch, const wgf_job *job) {
    const DESC *d = job->problem->desc;
    uint64_t each = partial_rows_each(job);
    uint64_t room = wgf_min(job->caps->max_binding_bytes, MOST_PARTIAL_BYTES) / (each * d->columns * sizeof(float));
    uint64_t most = wgf_min(wgf_max(room, 1), wgf_is_software(job->caps) ? MOST_IN_SOFTWARE : MOST_SUMMING_WORKGROUPS);
    if (launch->workgroups > most)
        launch->workgroups = wgf_ceil_div(launch->workgroups, wgf_ceil_div(launch->workgroups, most));
    return launch->workgroups * each;
}

static wgf_launch *add_totals(wgf_launches *launches, uint64_t partial_rows) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    uint32_t threads = wgf_usual_threads(job->caps);
    wgf_launch *launch =
        wgf_launch_add(launches, "ops/norm/totals.wgsl.jinja", wgf_ceil_div(d->columns, STRIP), threads);
    wgf_launch_drop(launch, ~(uint32_t)PARAMETERS);
    wgf_launch_int(launch, "strip", STRIP);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "rows", partial_rows);
    wgf_launch_u32(launch, "columns", d->columns);
    wgf_launch_u32(launch, "accumulate", d->accumulate || job->problem->axes[WGF_NORM_AXIS_ROWS].first > 0);
    return launch;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *rows = wgf_teams_launch(launches, "ops/norm/backward.wgsl.jinja", wgf_teams_held(job), 1);
    wgf_launch_drop(rows, PARAMETERS);
    wgf_launch_flag(rows, "centred", job->problem->op->tag == WGF_OP_LAYER_NORM_BACKWARD);
    wgf_launch_f32(rows, "epsilon", d->epsilon);
    if (!d->with_d_gain && !d->with_d_bias) return;

    const uint64_t shape[] = {thin_out(rows, job), d->columns};
    wgf_launch *totals = add_totals(launches, shape[0]);
    for (uint32_t slot = D_GAIN; slot <= D_BIAS; slot++) {
        if (!job->problem->tensors[slot].dtype) continue;
        wgf_tensor partials = wgf_launch_scratch(launches, WGF_F32, shape, 2);
        wgf_launch_operand(rows, partial_names[slot], partials, true);
        rows->operands[rows->operand_count - 1].by_elements = rows->operands[WGF_NORM_BACKWARD_X].by_elements;
        wgf_launch_elements(totals, partial_names[slot], partials, false);
    }
}

static const wgf_variant teams = {
    .name = "teams",
    .knobs = wgf_teams_knobs,
    .choose_knobs = wgf_teams_choose_to_hold_several,
    .refuse = refuse,
    .build = build,
    .prune = wgf_teams_prune,
    .host_knobs = WGF_TEAMS_HOST_KNOBS,
};
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_rms_norm_backward_op = {
    "rms_norm_backward", WGF_OP_RMS_NORM_BACKWARD, sizeof(DESC), fields, slots, describe, variants};
const wgf_op wgf_layer_norm_backward_op = {
    "layer_norm_backward", WGF_OP_LAYER_NORM_BACKWARD, sizeof(DESC), fields, slots, describe, variants};
