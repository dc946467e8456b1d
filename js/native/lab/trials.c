// Checking and timing a case. Results cross to JavaScript as JSON.
#include "lab.h"
#include "lab/op.h"

void web_write_member(wgf_text *json, const char *key, const char *string) {
    wgf_text_printf(json, ", \"%s\": ", key);
    web_write_string(json, string);
}

void web_open_result(wgf_text *json, const char *name, const char *op, lab_outcome outcome, const char *message) {
    static const char *const statuses[] = {"passed", "failed", "skipped"};
    wgf_text_printf(json, "{\"status\": \"%s\"", statuses[outcome]);
    web_write_member(json, "name", name);
    web_write_member(json, "op", op);
    web_write_member(json, "message", message);
}

// A case that names its variant runs with that one alone. NULL if out of memory.
WEB_EXPORT lab_trial *web_trial_create(wgf_context *context, size_t index, lab_purpose purpose, bool all_variants) {
    const lab_case *source = &web_cases.items[index];
    const lab_op *op = lab_op_by_name(source->op, NULL);
    if (!op || !all_variants || source->choice.variant)
        return lab_trial_create(context, source, purpose, &source->choice, 1);
    size_t count = 0;
    while (op->core->variants[count])
        count++;
    lab_choice *choices = wgf_arena_alloc(&web_cases.arena, count * sizeof *choices);
    if (!choices) return NULL;
    for (size_t i = 0; i < count; i++)
        choices[i] = (lab_choice){op->core->variants[i]->name, source->choice.knobs};
    return lab_trial_create(context, source, purpose, choices, count);
}

WEB_EXPORT wgf_status web_trial_run(lab_trial *trial, double grain, wgf_callback on_done, void *user) {
    lab_trial_set_grain(trial, grain);
    lab_trial_run(trial, on_done, user);
    return WGF_OK;
}

static void write_timing(wgf_text *json, const lab_result *result) {
    double seconds = result->timing.seconds;
    wgf_text_printf(json, ", \"timing\": {\"us\": %.6g, \"spread\": %.6g, \"tflops\": %.6g, \"gbps\": %.6g",
                    seconds * 1e6, result->timing.spread, result->work.flops / seconds / 1e12,
                    result->work.bytes / seconds / 1e9);
    web_write_member(json, "clock", result->timing.by_host ? "host" : "gpu");
    wgf_text_printf(json, "}");
}

// A JSON list, with a result for each variant.
WEB_EXPORT const char *web_trial_results(lab_trial *trial) {
    static wgf_text json;
    wgf_text_clear(&json);
    wgf_text_printf(&json, "[");
    const lab_result *result = NULL;
    for (size_t i = 0; (result = lab_trial_result(trial, i)); i++) {
        bool is_timed = result->outcome == LAB_PASSED && result->timing.seconds > 0;
        bool is_coarse = is_timed && result->timing.is_coarse;
        wgf_text_printf(&json, "%s", i ? ", " : "");
        web_open_result(&json, result->name, result->op, result->outcome,
                        is_coarse ? "it is right, but too brief to time by so coarse a clock" : result->why.message);
        web_write_member(&json, "variant", result->choice.variant);
        if (is_timed && !is_coarse) write_timing(&json, result);
        wgf_text_printf(&json, "}");
    }
    wgf_text_printf(&json, "]");
    return wgf_text_string(&json);
}

WEB_EXPORT double web_trial_bytes(const lab_trial *trial) {
    return (double)lab_trial_bytes(trial);
}

WEB_EXPORT void web_trial_release(lab_trial *trial) {
    lab_trial_release(trial);
}
