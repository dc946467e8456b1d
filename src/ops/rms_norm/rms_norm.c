#include "ops/norm/norm.h"

#include <wgflash/ops/rms_norm.h>

#define DESC wgf_rms_norm_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(gain_dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
    WGF_FLAG_FIELD(with_gain),
    WGF_FLAG_FIELD(with_residual),
    WGF_FLAG_FIELD(with_sum),
    WGF_FLAG_FIELD(with_live_rows),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(residual_strides),
    WGF_STRIDES_FIELD(sum_strides),
    WGF_STRIDES_FIELD(gain_strides),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(residual_dtype),
    WGF_SIZE_FIELD(heads),
    {0},
};

enum { EITHER_OUTPUT = 1 << WGF_RMS_NORM_OUT | 1 << WGF_RMS_NORM_SUM };

static const wgf_slot slots[] = {
    [WGF_RMS_NORM_X] = {"x", .in_place = EITHER_OUTPUT},
    [WGF_RMS_NORM_OUT] = {"out", .output = true},
    [WGF_RMS_NORM_GAIN] = {.name = "gain"},
    [WGF_RMS_NORM_RESIDUAL] = {"residual", .in_place = EITHER_OUTPUT},
    [WGF_RMS_NORM_SUM] = {"sum", .output = true},
    [WGF_RMS_NORM_LIVE_ROWS] = {"live_rows", .steers = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (!d->gain_dtype) d->gain_dtype = d->dtype;
    if (!d->residual_dtype) d->residual_dtype = d->dtype;
    if (!d->heads) d->heads = 1;
    WGF_TRY(wgf_norm_describe(problem, (wgf_norm_rows){d->dtype, d->rows, d->heads, d->columns}, &d->epsilon, error));
    wgf_norm_declare_like_x(problem, WGF_RMS_NORM_OUT, d->out_dtype);
    if (d->with_residual) wgf_norm_declare_like_x(problem, WGF_RMS_NORM_RESIDUAL, d->residual_dtype);
    if (d->with_sum) wgf_norm_declare_like_x(problem, WGF_RMS_NORM_SUM, d->dtype);
    if (d->with_gain) WGF_DECLARE(problem, WGF_RMS_NORM_GAIN, d->gain_dtype, d->columns);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_RMS_NORM_LIVE_ROWS, WGF_I32, 1);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_norm_build(launches, false, d->epsilon);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_hold, build);
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_rms_norm_op = {"rms_norm", WGF_OP_RMS_NORM, sizeof(DESC), fields, slots, describe, variants};
