// From a chosen variant and the places of its views to dispatches. Pure, so any device can be planned for on any host.
#ifndef WGF_PLANNER_LOWER_H
#define WGF_PLANNER_LOWER_H

#include "planner/dispatch.h"
#include "planner/select.h"

typedef struct wgf_lowering {
    const wgf_caps *caps;
    jinja_environment *templates;
    uint64_t most_operations; // in a dispatch, unless one workgroup does more. 0: no limit
    // Receives each dispatch in order. It lasts only for the call.
    wgf_status (*emit)(const wgf_dispatch *dispatch, void *user, wgf_error *error);
    void *user;
    uint64_t owned_bytes[WGF_OWNER_COUNT]; // start from 0; receives the sizes needed of the list's own buffers
    bool specializes;                      // see specialize.h
} wgf_lowering;

// `views` has WGF_MAX_SLOTS places, each large enough for its slot's tensor.
wgf_status wgf_lower(wgf_lowering *lowering, const wgf_problem *problem, const wgf_choice *choice,
                     const wgf_place *views, wgf_error *error);

// One launch, whose operands lie in `views` by their slots. `op` opens any message.
wgf_status wgf_lower_launch(wgf_lowering *lowering, const wgf_launch *launch, const wgf_place *views, const char *op,
                            wgf_error *error);

#endif
