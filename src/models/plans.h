// What the models share in recording a forward pass.
#ifndef WGF_MODELS_PLANS_H
#define WGF_MODELS_PLANS_H

#include "base/text.h"

// What the planner chose, as a model's info gives it.
typedef struct wgf_plan_log {
    wgf_text variants, explanation;
} wgf_plan_log;

typedef struct wgf_role {
    const char *op, *name;
    const wgf_desc *desc; // NULL if the model has no use for this one
} wgf_role;

// Makes a plan for each role of a pass of up to `tokens`. Release the plans even after a failure.
wgf_status wgf_plan_roles(wgf_context *context, const wgf_role *roles, size_t count, uint32_t tokens, wgf_plan **plans,
                          wgf_plan_log *log);

// For a model that plans as it records: logs a role's plan, unless the log has that role already.
void wgf_plan_log_once(wgf_plan_log *log, const wgf_role *role, uint32_t tokens, const wgf_plan *plan);
void wgf_plan_log_free(wgf_plan_log *log);

static inline wgf_view wgf_whole(wgf_buffer *buffer) {
    return wgf_view_at(buffer, 0);
}

#endif
