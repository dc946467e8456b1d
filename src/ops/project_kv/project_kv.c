#include "ops/project_kv/project_kv.h"

#define DESC wgf_project_kv_desc

static const wgf_field fields[] = {
    WGF_APPEND_KV_FIELDS,
    WGF_SIZE_FIELD(width),
    WGF_ENUM_FIELD(weights_format, wgf_block_format_names, 0, WGF_BLOCKS_Q6_K),
    WGF_FLAG_FIELD(with_bias),
    WGF_FLAG_FIELD(with_gain),
    WGF_NONZERO_FLOAT_FIELD(epsilon),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(weights_strides),
    WGF_STRIDES_FIELD(bias_strides),
    WGF_STRIDES_FIELD(gain_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_PROJECT_KV_X] = {.name = "x"},
    [WGF_PROJECT_KV_WEIGHTS] = {.name = "weights"},
    [WGF_PROJECT_KV_BIAS] = {"bias", .by_elements = true}, // a head may start anywhere in it
    WGF_APPEND_KV_SLOTS,
    [WGF_PROJECT_KV_GAIN] = {.name = "gain"},
    {0},
};

static wgf_status declare_weights(wgf_problem *problem, const DESC *d, wgf_error *error) {
    uint64_t columns = wgf_project_kv_columns(d), row = d->width;
    if (d->with_bias) WGF_DECLARE(problem, WGF_PROJECT_KV_BIAS, d->dtype, columns);
    if (d->weights_format) WGF_TRY(wgf_ggml_row_bytes(problem, d->weights_format, "width", d->width, &row, error));
    WGF_DECLARE(problem, WGF_PROJECT_KV_WEIGHTS, d->weights_format ? WGF_U8 : d->dtype, columns, row);
    return d->weights_format ? wgf_need_contiguous_rows(problem, WGF_PROJECT_KV_WEIGHTS, error) : WGF_OK;
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    d->with_q = 1;
    if (d->epsilon == 0) d->epsilon = 1e-5F;
    if (d->epsilon < 0) return wgf_invalid(problem, error, "epsilon is %g, but must not be negative", d->epsilon);
    WGF_TRY(wgf_append_kv_describe(problem, error));
    wgf_axis *axes = problem->axes;
    axes[WGF_APPEND_KV_AXIS_KV_HEADS].grain = d->kv_heads; // the weights of one group of heads do not lie together
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_PROJECT_KV_X, d->with_gain ? WGF_F32 : d->dtype,
                           axes[WGF_APPEND_KV_AXIS_BATCH].total, axes[WGF_APPEND_KV_AXIS_TOKENS].total, d->width),
               WGF_APPEND_KV_AXIS_BATCH, WGF_APPEND_KV_AXIS_TOKENS);
    if (d->with_gain) WGF_DECLARE(problem, WGF_PROJECT_KV_GAIN, WGF_F32, d->width);
    return declare_weights(problem, d, error);
}

static const wgf_variant *const variants[] = {&wgf_project_kv_rows, NULL};

const wgf_op wgf_project_kv_op = {"project_kv", WGF_OP_PROJECT_KV, sizeof(DESC), fields, slots, describe, variants};
