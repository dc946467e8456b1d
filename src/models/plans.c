#include "models/plans.h"

#include "models/weights.h"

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

wgf_status wgf_plan_roles(const wgf_pass_roles *pass, void *planning, wgf_error *error) {
    const wgf_planning *to = planning;
    for (size_t i = 0; i < pass->count; i++) {
        if (!pass->roles[i].desc) continue;
        WGF_TRY(wgf_relay(to->context, wgf_plan_create(to->context, pass->roles[i].desc, &to->plans[i]), error));
        log_plan(to->log, &pass->roles[i], pass->tokens, to->plans[i]);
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
