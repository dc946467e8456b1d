#include "ops/norm/norm.h"

#include <wgflash/ops/layer_norm.h>

#define DESC wgf_layer_norm_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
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
    WGF_FLAG_FIELD(with_mean),
    WGF_FLAG_FIELD(with_inv_std_dev),
    WGF_STRIDES_FIELD(mean_strides),
    WGF_STRIDES_FIELD(inv_std_dev_strides),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(residual_dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(gain_dtype),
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
    [WGF_LAYER_NORM_MEAN] = {"mean", .output = true, .by_elements = true},
    [WGF_LAYER_NORM_INV_STD_DEV] = {"inv_std_dev", .output = true, .by_elements = true},
    {0},
};

static void declare_statistic(wgf_problem *problem, uint32_t slot) {
    const DESC *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, WGF_F32, d->rows), WGF_NORM_AXIS_ROWS);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (!d->residual_dtype) d->residual_dtype = d->dtype;
    if (!d->gain_dtype) d->gain_dtype = d->dtype;
    WGF_TRY(wgf_norm_describe(problem, (wgf_norm_rows){d->dtype, d->rows, 1, d->columns}, &d->epsilon, error));
    wgf_norm_declare_like_x(problem, WGF_LAYER_NORM_OUT, d->out_dtype);
    if (d->with_residual) wgf_norm_declare_like_x(problem, WGF_LAYER_NORM_RESIDUAL, d->residual_dtype);
    if (d->with_sum) wgf_norm_declare_like_x(problem, WGF_LAYER_NORM_SUM, d->dtype);
    if (d->with_gain) WGF_DECLARE(problem, WGF_LAYER_NORM_GAIN, d->gain_dtype, d->columns);
    if (d->with_bias) WGF_DECLARE(problem, WGF_LAYER_NORM_BIAS, d->gain_dtype, d->columns);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_LAYER_NORM_LIVE_ROWS, WGF_I32, 1);
    if (d->with_mean) declare_statistic(problem, WGF_LAYER_NORM_MEAN);
    if (d->with_inv_std_dev) declare_statistic(problem, WGF_LAYER_NORM_INV_STD_DEV);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_norm_build(launches, true, d->epsilon);
}

static const wgf_variant teams = WGF_TEAMS_VARIANT(wgf_teams_choose_to_hold, build);
static const wgf_variant *const variants[] = {&teams, NULL};

const wgf_op wgf_layer_norm_op = {"layer_norm", WGF_OP_LAYER_NORM, sizeof(DESC), fields, slots, describe, variants};
