#include "models/plans.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void log_plan(wgf_plan_log *log, const wgf_role *role, uint32_t tokens, const wgf_plan *plan) {
    char choice[96];
    snprintf(choice, sizeof choice, "%s %s", role->op, wgf_plan_variant(plan));
    if (!strstr(wgf_text_string(&log->variants), choice)) wgf_text_list(&log->variants, choice);
    const char *lines = wgf_plan_explain(plan);
    wgf_text_printf(&log->explanation, "For %s, up to %" PRIu32 " tokens:\n%s%s", role->name, tokens, lines,
                    *lines && lines[strlen(lines) - 1] != '\n' ? "\n" : "");
}

wgf_status wgf_plan_roles(wgf_context *context, const wgf_role *roles, size_t count, uint32_t tokens, wgf_plan **plans,
                          wgf_plan_log *log) {
    for (size_t i = 0; i < count; i++) {
        if (!roles[i].desc) continue;
        WGF_TRY(wgf_plan_create(context, roles[i].desc, &plans[i]));
        log_plan(log, &roles[i], tokens, plans[i]);
    }
    return WGF_OK;
}

void wgf_plan_log_once(wgf_plan_log *log, const wgf_role *role, uint32_t tokens, const wgf_plan *plan) {
    char heading[128];
    snprintf(heading, sizeof heading, "For %s, up to", role->name);
    if (!strstr(wgf_text_string(&log->explanation), heading)) log_plan(log, role, tokens, plan);
}

void wgf_plan_log_free(wgf_plan_log *log) {
    wgf_text_free(&log->variants);
    wgf_text_free(&log->explanation);
}
