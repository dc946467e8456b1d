#include "ops/norm/norm.h"

wgf_status wgf_norm_describe(wgf_problem *problem, uint32_t dtype, uint32_t rows, uint32_t columns, float *epsilon,
                             wgf_error *error) {
    if (*epsilon == 0) *epsilon = 1e-5F;
    if (*epsilon < 0) return wgf_invalid(problem, error, "epsilon is %g, but must not be negative", *epsilon);
    wgf_problem_axis(problem, WGF_NORM_AXIS_ROWS, rows);
    WGF_FOLLOW(WGF_DECLARE(problem, 0, dtype, rows, columns), WGF_NORM_AXIS_ROWS);
    return WGF_OK;
}

void wgf_norm_declare_like_x(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    WGF_FOLLOW(wgf_problem_declare(problem, slot, dtype, problem->stored[0].shape, 2), WGF_NORM_AXIS_ROWS);
}

void wgf_norm_build(wgf_launches *launches, bool centred, float epsilon) {
    const wgf_job *job = launches->job;
    wgf_launch *launch = wgf_teams_launch(launches, "ops/norm/teams.wgsl.jinja", wgf_teams_held(job), 1);
    wgf_launch_flag(launch, "centred", centred);
    wgf_launch_u32(launch, "first_row", job->problem->axes[WGF_NORM_AXIS_ROWS].first);
    wgf_launch_f32(launch, "epsilon", epsilon);
}
