// Choosing a variant and its knobs: a pure function of the problem and the device's capabilities.
#ifndef WGF_PLANNER_SELECT_H
#define WGF_PLANNER_SELECT_H

#include "base/text.h"
#include "kernel/op.h"

// What the user insists on. NULL leaves a part to the planner.
typedef struct wgf_forced {
    const char *variant, *knobs;
} wgf_forced;

typedef struct wgf_choice {
    const wgf_variant *variant;
    uint32_t knobs[WGF_MAX_KNOBS];
} wgf_choice;

// Checks that `op` has such a variant, with such knobs and values.
wgf_status wgf_forced_check(const wgf_op *op, wgf_forced forced, wgf_error *error);

// Takes the first variant with no reason against it, and appends the choice and the reasons to `explanation`.
wgf_status wgf_select(const wgf_problem *problem, const wgf_caps *caps, wgf_forced forced, wgf_choice *choice,
                      wgf_text *explanation, wgf_error *error);

#endif
