// The host's side of wgsl/teams.wgsl.jinja: variants in which a team of invocations takes a row of slot 0's tensor.
// A row is that tensor's last axis, as kernels see it.
#ifndef WGF_KERNEL_TEAMS_H
#define WGF_KERNEL_TEAMS_H

#include "kernel/launch.h"

// Indexed by wgf_along.
extern const char *const wgf_along_names[];

extern const wgf_knob wgf_teams_knobs[];
enum { WGF_TEAMS_HOST_KNOBS = 0x38 };

// For kernels that pass over a row several times, and so keep it in registers if they can; for those that can also cut
// it into parts; for those that otherwise read it again at once; and for those that pass once.
void wgf_teams_choose_to_hold(wgf_job *job);
void wgf_teams_choose_to_hold_or_cut(wgf_job *job);
void wgf_teams_choose_to_hold_or_reread(wgf_job *job);
void wgf_teams_choose_to_stream(wgf_job *job);

const char *wgf_teams_refuse(const wgf_job *job);
const char *wgf_teams_prune(const wgf_job *job);

// For kernels that keep a row of several tensors in registers, and whose teams meet over several vectors.
void wgf_teams_choose_to_hold_several(wgf_job *job);
const char *wgf_teams_refuse_several(const wgf_job *job);

uint32_t wgf_teams_in_workgroup(const wgf_job *job);

// Whether a member's run is eight neighbours, and not elements that lie a team apart.
bool wgf_teams_move_runs(const wgf_job *job);

// clang-format off
#define WGF_TEAMS_VARIANT(choose, build) \
    {"teams", 0, wgf_teams_knobs, choose, wgf_teams_refuse, NULL, NULL, build, wgf_teams_prune, WGF_TEAMS_HOST_KNOBS}
// clang-format on

// The runs that each member keeps in registers, or 0 if a row does not fit there.
uint32_t wgf_teams_held(const wgf_job *job);

// Into how many parts to cut each row, so that a few long rows still fill a GPU.
uint32_t wgf_teams_parts(const wgf_job *job);

// Scratch for two 32-bit words about each part: [rows, parts, 2].
wgf_tensor wgf_teams_partials(wgf_launches *launches, uint32_t parts);

// Adds a launch with a team for each of the `parts` of each row.
wgf_launch *wgf_teams_launch(wgf_launches *launches, const char *shader, uint32_t held, uint32_t parts);

#endif
