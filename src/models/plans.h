// What the models share in recording a forward pass.
#ifndef WGF_MODELS_PLANS_H
#define WGF_MODELS_PLANS_H

#include "base/text.h"

#include <wgflash/models.h>

// What the planner chose, as a model's info gives it.
typedef struct wgf_plan_log {
    wgf_text variants, explanation;
} wgf_plan_log;

typedef struct wgf_role {
    const char *op, *name;
    const wgf_desc *desc; // NULL if the model has no use for this one
} wgf_role;

// For a model that plans as it records: logs a role's plan, unless the log has that role already.
void wgf_plan_log_once(wgf_plan_log *log, const wgf_role *role, uint32_t tokens, const wgf_plan *plan);
void wgf_plan_log_free(wgf_plan_log *log);

// ---- The descs of a pass, to be planned or tuned

typedef struct wgf_pass_roles {
    const char *name;
    const wgf_role *roles;
    size_t count, first_of_layer, last_of_layer; // each layer runs the roles from the one to the other
    uint32_t layers, tokens;
    uint32_t usual_queries, usual_keys; // of a sequence
    bool is_usual;                      // most of the model's time goes to passes like this one
} wgf_pass_roles;

typedef struct wgf_pass_visitor {
    wgf_status (*visit)(const wgf_pass_roles *pass, void *user, wgf_error *error);
    void *user;
} wgf_pass_visitor;

typedef struct wgf_planning {
    wgf_context *context;
    wgf_plan **plans; // by role. Release them even after a failure
    wgf_plan_log *log;
} wgf_planning;

// A visitor that makes a plan for each role.
wgf_status wgf_plan_roles(const wgf_pass_roles *pass, void *planning, wgf_error *error);

// These need no weights. Each visits every pass that the model would have on such a device. A dtype of 0 is taken to be
// f16.
wgf_status wgf_encoder_visit(const wgf_encoder_config *config, const wgf_caps *caps, wgf_pass_visitor visitor,
                             wgf_error *error);
wgf_status wgf_decoder_visit(const wgf_decoder_config *given, const wgf_caps *caps, wgf_pass_visitor visitor,
                             wgf_error *error);

static inline wgf_view wgf_whole(wgf_buffer *buffer) {
    return wgf_view_at(buffer, 0);
}

#endif
