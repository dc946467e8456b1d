// A call's steps on a device: a plan for each, and their record in a list. Failures leave their sentences in the
// context.
#ifndef WGF_LAB_STEPS_H
#define WGF_LAB_STEPS_H

#include "lab/call.h"

typedef struct lab_plans {
    const lab_call *call;
    wgf_plan *items[LAB_MOST_STEPS];
    const wgf_plan *last; // the one whose variant is reported
} lab_plans;

// Release them even after a failure.
wgf_status lab_plans_create(lab_plans *plans, wgf_context *context, const lab_call *call);
void lab_plans_release(lab_plans *plans);

// Adds one run of the call, whose tensors lie in `views`.
wgf_status lab_plans_record(const lab_plans *plans, const wgf_view views[WGF_MAX_SLOTS], wgf_list *list);

#endif
