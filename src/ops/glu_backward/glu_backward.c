#include "base/sizes.h"
#include "ops/glu/glu.h"

#include <wgflash/ops/glu_backward.h>

#define DESC wgf_glu_backward_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(d_out_dtype),
    WGF_GLU_FIELDS,
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_x_strides),
    WGF_STRIDES_FIELD(gate_strides),
    WGF_STRIDES_FIELD(d_gate_strides),
    {0},
};

enum { EITHER_OUTPUT = 1 << WGF_GLU_BACKWARD_D_X | 1 << WGF_GLU_BACKWARD_D_GATE };

static const wgf_slot slots[] = {
    [WGF_GLU_BACKWARD_X] = {"x", .in_place = EITHER_OUTPUT},
    [WGF_GLU_BACKWARD_D_OUT] = {"d_out", .in_place = EITHER_OUTPUT},
    [WGF_GLU_BACKWARD_D_X] = {"d_x", .output = true},
    [WGF_GLU_BACKWARD_GATE] = {"gate", .in_place = EITHER_OUTPUT},
    [WGF_GLU_BACKWARD_D_GATE] = {"d_gate", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    wgf_glu_options options = WGF_GLU_OPTIONS(d);
    WGF_TRY(wgf_glu_settle(problem, options, error));
    if (!d->d_out_dtype) d->d_out_dtype = d->dtype;
    wgf_glu_declare_pair(problem, options, WGF_GLU_BACKWARD_X, WGF_GLU_BACKWARD_GATE, d->dtype);
    wgf_glu_declare_pair(problem, options, WGF_GLU_BACKWARD_D_X, WGF_GLU_BACKWARD_D_GATE, d->dtype);
    WGF_DECLARE(problem, WGF_GLU_BACKWARD_D_OUT, d->d_out_dtype, WGF_ELEMENTWISE_SHAPE(d));
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_folded folded = wgf_elementwise_fold(job->problem);
    uint64_t runs = wgf_ceil_div(folded.shape[WGF_COLUMN_AXIS], WGF_RUN);
    wgf_launch *launch = wgf_elementwise_grid(launches, "ops/glu_backward/plain.wgsl.jinja", &folded,
                                              folded.shape[WGF_ROW_AXIS], runs, job->knobs[WGF_THREADS]);
    launch->bit_exact = false; // it stores whole runs, and never pairs of its own
    wgf_launch_gates(launch, d->kind, d->alpha, d->limit);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_glu_backward_op = {"glu_backward", WGF_OP_GLU_BACKWARD, sizeof(DESC), fields, slots, describe,
                                    variants};
