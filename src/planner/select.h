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

// Sets a job's knobs: the variant's own choice, and over it `settings`, which may be NULL. Gives why it cannot, or
// NULL.
const char *wgf_job_prepare(wgf_job *job, const wgf_variant *variant, const char *settings);

// Each includes those before it. A measurement may overrule a variant's `avoid`, but only forcing overrules its
// `guard`.
typedef enum wgf_heed { WGF_HEED_REFUSE, WGF_HEED_GUARD, WGF_HEED_AVOID } wgf_heed;

// The reason against running a prepared job, or NULL.
const char *wgf_job_object(const wgf_job *job, const wgf_variant *variant, wgf_heed heed);

// Append "variant knob=value,..."; and the same as a line, after the operator's name.
void wgf_choice_write(wgf_text *text, const wgf_choice *choice);
void wgf_choice_explain(wgf_text *text, const wgf_op *op, const wgf_choice *choice);

// Takes the first variant with no reason against it, and appends the choice and the reasons to `explanation`.
wgf_status wgf_select(const wgf_problem *problem, const wgf_caps *caps, wgf_forced forced, wgf_choice *choice,
                      wgf_text *explanation, wgf_error *error);

#endif
