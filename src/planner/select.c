#include "planner/select.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_excluded(const wgf_variant *variant, wgf_forced forced) {
    return forced.variant && strcmp(forced.variant, variant->name) != 0;
}

// Applies the `length` characters of one "name=value". On failure, says in `fault` what would have been right.
static bool set_knob(const wgf_variant *variant, const char *setting, size_t length, uint32_t *knobs, wgf_text *fault) {
    size_t name_length = strcspn(setting, "=,");
    const wgf_knob *knob = variant->knobs;
    while (knob->name && (strlen(knob->name) != name_length || strncmp(knob->name, setting, name_length) != 0))
        knob++;
    if (!knob->name) {
        wgf_text_printf(fault, "%s has the knobs", variant->name);
        for (knob = variant->knobs; knob->name; knob++)
            wgf_text_printf(fault, "%s %s", knob == variant->knobs ? "" : ",", knob->name);
        return false;
    }
    char *end = NULL;
    unsigned long value = name_length < length ? strtoul(setting + name_length + 1, &end, 10) : 0;
    for (const uint32_t *allowed = knob->values; *allowed; allowed++) {
        if (*allowed != value || end != setting + length) continue;
        knobs[knob - variant->knobs] = *allowed;
        return true;
    }
    wgf_text_printf(fault, "%s takes %s of", variant->name, knob->name);
    for (const uint32_t *allowed = knob->values; *allowed; allowed++)
        wgf_text_printf(fault, "%s %" PRIu32, allowed == knob->values ? "" : ",", *allowed);
    return false;
}

static bool set_knobs(const wgf_variant *variant, const char *settings, uint32_t *knobs, wgf_text *fault) {
    while (settings && *settings) {
        size_t length = strcspn(settings, ",");
        if (!set_knob(variant, settings, length, knobs, fault)) return false;
        settings += length + (settings[length] == ',');
    }
    return true;
}

wgf_status wgf_forced_check(const wgf_op *op, wgf_forced forced, wgf_error *error) {
    wgf_text names = {0};
    wgf_text faults = {0};
    bool possible = false;
    for (const wgf_variant *const *variant = op->variants; *variant && !possible; variant++) {
        wgf_text_list(&names, (*variant)->name);
        if (is_excluded(*variant, forced)) continue;
        uint32_t knobs[WGF_MAX_KNOBS];
        if (faults.length > 0) wgf_text_printf(&faults, "; ");
        possible = set_knobs(*variant, forced.knobs, knobs, &faults);
    }
    if (!possible && faults.length > 0) {
        wgf_error_set(error, WGF_INVALID, "%s: cannot set \"%s\": %s", op->name, forced.knobs, faults.data);
    } else if (!possible) {
        wgf_error_set(error, WGF_INVALID, "%s: there is no variant \"%s\", only %s", op->name,
                      forced.variant ? forced.variant : "", wgf_text_string(&names));
    }
    wgf_text_free(&names);
    wgf_text_free(&faults);
    return possible ? WGF_OK : WGF_INVALID;
}

const char *wgf_job_prepare(wgf_job *job, const wgf_variant *variant, const char *settings) {
    uint32_t missing = variant->features & ~job->caps->features;
    if (missing & WGF_FEATURE_MATRIX) return "the device has no subgroup matrices";
    if (missing & WGF_FEATURE_SUBGROUPS) return "the device has no subgroups";
    if (missing) return "the device has no shader-f16";

    variant->choose_knobs(job);
    wgf_text fault = {0};
    bool settable = set_knobs(variant, settings, job->knobs, &fault);
    wgf_text_free(&fault);
    return settable ? NULL : "it does not take the knobs that were set";
}

const char *wgf_job_object(const wgf_job *job, const wgf_variant *variant, wgf_heed heed) {
    const char *reason = variant->refuse ? variant->refuse(job) : NULL;
    if (!reason && heed >= WGF_HEED_GUARD && variant->guard) reason = variant->guard(job);
    if (!reason && heed >= WGF_HEED_AVOID && variant->avoid) reason = variant->avoid(job);
    return reason;
}

void wgf_choice_write(wgf_text *text, const wgf_choice *choice) {
    const wgf_knob *knobs = choice->variant->knobs;
    wgf_text_printf(text, "%s", choice->variant->name);
    for (size_t i = 0; knobs[i].name; i++)
        wgf_text_printf(text, "%c%s=%" PRIu32, i ? ',' : ' ', knobs[i].name, choice->knobs[i]);
}

void wgf_choice_explain(wgf_text *text, const wgf_op *op, const wgf_choice *choice) {
    wgf_text_printf(text, "%s: ", op->name);
    wgf_choice_write(text, choice);
    wgf_text_printf(text, "\n");
}

wgf_status wgf_select(const wgf_problem *problem, const wgf_caps *caps, wgf_forced forced, wgf_choice *choice,
                      wgf_text *explanation, wgf_error *error) {
    const wgf_op *op = problem->op;
    wgf_text reasons = {0};
    *choice = (wgf_choice){0};
    for (const wgf_variant *const *variant = op->variants; *variant && !choice->variant; variant++) {
        if (is_excluded(*variant, forced)) continue;
        wgf_job job = {.problem = problem, .caps = caps};
        const char *reason = wgf_job_prepare(&job, *variant, forced.knobs);
        if (!reason) reason = wgf_job_object(&job, *variant, forced.variant ? WGF_HEED_REFUSE : WGF_HEED_AVOID);
        if (reason) {
            wgf_text_printf(&reasons, "%snot %s: %s", reasons.length ? "\n" : "", (*variant)->name, reason);
        } else {
            choice->variant = *variant;
            memcpy(choice->knobs, job.knobs, sizeof choice->knobs);
        }
    }

    if (choice->variant) {
        wgf_choice_explain(explanation, op, choice);
        wgf_text_printf(explanation, "%s%s", wgf_text_string(&reasons), reasons.length ? "\n" : "");
    } else {
        wgf_error_set(error, WGF_UNSUPPORTED, "%s: no variant can run:", op->name);
        const char *separator = " ";
        for (const char *line = wgf_text_string(&reasons); *line; separator = "; ") {
            size_t length = strcspn(line, "\n");
            wgf_error_set(error, WGF_UNSUPPORTED, "%s%s%.*s", error->message, separator, (int)length, line);
            line += length + (line[length] == '\n');
        }
    }
    wgf_text_free(&reasons);
    return choice->variant ? WGF_OK : WGF_UNSUPPORTED;
}
