#include "ops/norm/norm.h"

#include <inttypes.h>

static void declare(wgf_problem *problem, uint32_t slot, wgf_norm_rows x) {
    wgf_tensor *tensor = WGF_DECLARE(problem, slot, x.dtype, x.rows, (uint64_t)x.heads * x.columns);
    WGF_FOLLOW(tensor, WGF_NORM_AXIS_ROWS);
    if (x.heads == 1) return;
    tensor->rank = 3;
    tensor->shape[1] = x.heads;
    tensor->shape[2] = x.columns;
    tensor->strides[2] = tensor->strides[1];
    tensor->strides[1] *= x.columns;
}

wgf_status wgf_norm_describe(wgf_problem *problem, wgf_norm_rows x, float *epsilon, wgf_error *error) {
    if (*epsilon == 0) *epsilon = 1e-5F;
    if (*epsilon < 0) return wgf_invalid(problem, error, "epsilon is %g, but must not be negative", *epsilon);
    if ((uint64_t)x.heads * x.columns > WGF_MAX_SIZE) {
        return wgf_invalid(problem, error, "heads is %" PRIu32 ", but heads * columns must be at most %u", x.heads,
                           WGF_MAX_SIZE);
    }
    wgf_problem_axis(problem, WGF_NORM_AXIS_ROWS, x.rows);
    declare(problem, 0, x);
    return WGF_OK;
}

void wgf_norm_declare_like_x(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const wgf_tensor *x = problem->tensors;
    uint64_t heads = x->rank == 3 ? x->shape[1] : 1;
    declare(problem, slot,
            (wgf_norm_rows){dtype, (uint32_t)x->shape[0], (uint32_t)heads, (uint32_t)x->shape[x->rank - 1]});
}

void wgf_norm_build(wgf_launches *launches, bool centred, float epsilon) {
    const wgf_job *job = launches->job;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/norm/teams.wgsl.jinja", wgf_teams_held(job), 1);
    wgf_launch_flag(launch, "centred", centred);
    wgf_launch_u32(launch, "first_row", job->problem->axes[WGF_NORM_AXIS_ROWS].first);
    wgf_launch_f32(launch, "epsilon", epsilon);
}
