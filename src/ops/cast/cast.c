#include "base/sizes.h"
#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/cast.h>

#define DESC wgf_cast_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_ELEMENTWISE_FIELDS,
    WGF_NONZERO_FLOAT_FIELD(scale),
    WGF_RANGE_FIELD(padding, 0, 65536),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->scale == 0) d->scale = 1;
    if (d->padding == 0) d->padding = 1;
    WGF_DECLARE(problem, WGF_CAST_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_tensor *out =
        WGF_DECLARE(problem, WGF_CAST_OUT, d->out_dtype, wgf_batch_size(d->batch), wgf_batch_size(d->planes),
                    wgf_round_up(d->rows, d->padding), wgf_round_up(d->columns, d->padding));
    // The problem is cut by the shape of x, and the pieces at its edges add the padding.
    out->shape[WGF_ROW_AXIS] = d->rows;
    out->shape[WGF_COLUMN_AXIS] = d->columns;
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static const char shader[] = "ops/cast/plain.wgsl.jinja";

// Fills what lies past `written` on `axis` with zeros, if this piece is the last there. Returns the two together.
static wgf_tensor pad(const wgf_problem *piece, wgf_launches *launches, wgf_tensor written, uint32_t axis) {
    const wgf_axis *cut = &piece->axes[written.follows[axis]];
    uint64_t extra = piece->stored[WGF_CAST_OUT].shape[axis] - cut->total;
    if (extra == 0 || cut->first + cut->count < cut->total) return written;
    wgf_problem margin = {.op = piece->op};
    margin.tensors[WGF_CAST_OUT] = wgf_tensor_slice(written, axis, cut->count, extra);
    wgf_elementwise_launch(launches, shader, &margin);
    written.shape[axis] += extra;
    return written;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *piece = job->problem;
    const DESC *d = piece->desc;
    wgf_launch_f32(wgf_elementwise_launch(launches, shader, piece), "scale", d->scale);
    wgf_tensor whole_rows = pad(piece, launches, piece->tensors[WGF_CAST_OUT], WGF_COLUMN_AXIS);
    pad(piece, launches, whole_rows, WGF_ROW_AXIS);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_cast_op = {"cast", WGF_OP_CAST, sizeof(DESC), fields, wgf_x_and_out, describe, variants};
