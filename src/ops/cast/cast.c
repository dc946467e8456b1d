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
    wgf_tensor *x = WGF_DECLARE(problem, WGF_CAST_X, d->dtype, WGF_ELEMENTWISE_SHAPE(d));
    const wgf_tensor *out =
        WGF_DECLARE(problem, WGF_CAST_OUT, d->out_dtype, wgf_batch_size(d->batch), wgf_batch_size(d->planes),
                    wgf_round_up(d->rows, d->padding), wgf_round_up(d->columns, d->padding));
    // The problem is cut by the padded shape, and each piece then leaves out what x lacks.
    x->shape[WGF_ROW_AXIS] = out->shape[WGF_ROW_AXIS];
    x->shape[WGF_COLUMN_AXIS] = out->shape[WGF_COLUMN_AXIS];
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static const char shader[] = "ops/cast/plain.wgsl.jinja";

// Fills the part of a piece that lies past x on `axis` with zeros, and shrinks the piece to the rest.
static void pad(wgf_problem *piece, wgf_launches *launches, uint32_t axis) {
    wgf_tensor *out = &piece->tensors[WGF_CAST_OUT];
    const wgf_axis *cut = &piece->axes[out->follows[axis]];
    uint64_t end = wgf_min(piece->stored[WGF_CAST_X].shape[axis], cut->first + cut->count);
    uint64_t kept = end - wgf_min(cut->first, end);
    wgf_problem margin = {.op = piece->op};
    margin.tensors[WGF_CAST_OUT] = wgf_tensor_slice(*out, axis, kept, cut->count - kept);
    if (wgf_tensor_elements(&margin.tensors[WGF_CAST_OUT]) > 0) wgf_elementwise_launch(launches, shader, &margin);
    piece->tensors[WGF_CAST_X].shape[axis] = out->shape[axis] = kept;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_problem piece = *job->problem;
    const DESC *d = piece.desc;
    pad(&piece, launches, WGF_ROW_AXIS);
    pad(&piece, launches, WGF_COLUMN_AXIS);
    if (wgf_tensor_elements(&piece.tensors[WGF_CAST_X]) == 0) return;
    wgf_launch_f32(wgf_elementwise_launch(launches, shader, &piece), "scale", d->scale);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_cast_op = {"cast", WGF_OP_CAST, sizeof(DESC), fields, wgf_x_and_out, describe, variants};
