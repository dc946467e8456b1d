// The tuner. Its results gather as lines of JSON, until JavaScript takes them.
#include "lab/tune/tuner.h"
#include "lab.h"
#include "lab/tune/ranking.h"
#include "planner/profile.h"

static wgf_context *tuned_context;
static wgf_text reports;

static void write_winner(const lab_tuned *tuned) {
    const wgf_choice *choice = &tuned->search->space->items[tuned->finals->candidates[tuned->winner]].choice;
    double seconds = lab_finals_seconds(tuned->finals, tuned->winner);
    wgf_text_printf(&reports, ", \"winner\": {\"us\": %.6g, \"gain\": %.6g", seconds * 1e6,
                    lab_finals_seconds(tuned->finals, 0) / seconds);
    web_write_member(&reports, "variant", choice->variant->name);
    web_write_member(&reports, "knobs", lab_knobs_of(choice).text);

    const wgf_device_info *info = wgf_context_info(tuned_context);
    wgf_text text = {0};
    wgf_profile_write(&text, info->adapter, info->caps);
    wgf_text_printf(&text, "%s", tuned->row);
    web_write_member(&reports, "tuning", text.data);
    wgf_text_free(&text);
    wgf_text_printf(&reports, "}");
}

static void on_tuned(const lab_tuned *tuned, void *user) {
    (void)user;
    web_open_result(&reports, tuned->source->name, tuned->source->op, tuned->outcome, tuned->why.message);
    if (tuned->outcome == LAB_PASSED) write_winner(tuned);
    wgf_text_printf(&reports, "}\n");
}

static void on_fault(const lab_case *source, const wgf_choice *choice, const char *why, void *user) {
    (void)user;
    wgf_error fault;
    wgf_error_set(&fault, WGF_FAILED, "the candidate %s %s was faulty, and did not win: %s", choice->variant->name,
                  lab_knobs_of(choice).text, why);
    web_open_result(&reports, source->name, source->op, LAB_FAILED, fault.message);
    wgf_text_printf(&reports, "}\n");
}

// Tunes the cases at `indices`. NULL if out of memory.
WEB_EXPORT lab_tuner *web_tuner_create(wgf_context *context, const uint32_t *indices, size_t count, double budget,
                                       double grain) {
    wgf_arena *arena = &web_cases.arena;
    lab_ranked *ranked = wgf_arena_alloc(arena, count * sizeof *ranked);
    lab_case *cases = wgf_arena_alloc(arena, count * sizeof *cases);
    double *weights = wgf_arena_alloc(arena, count * sizeof *weights);
    if (arena->failed) return NULL;
    for (size_t i = 0; i < count; i++) {
        ranked[i] = lab_rank(&web_cases.items[indices[i]], 0, i, wgf_context_info(context)->caps, arena);
        lab_skip_if_row_is_taken(ranked, &ranked[i], arena);
    }
    lab_order_ranked(ranked, count, cases, weights);
    tuned_context = context;
    return lab_tuner_create(&(lab_tuner_options){.contexts = &tuned_context,
                                                 .context_count = 1,
                                                 .cases = cases,
                                                 .weights = weights,
                                                 .case_count = count,
                                                 .budget = budget,
                                                 .grain = grain,
                                                 .on_tuned = on_tuned,
                                                 .on_fault = on_fault});
}

WEB_EXPORT lab_tuner_state web_tuner_advance(lab_tuner *tuner) {
    wgf_text_clear(&reports);
    return lab_tuner_advance(tuner);
}

// What the latest advance has found.
WEB_EXPORT const char *web_tuner_reports(void) {
    return wgf_text_string(&reports);
}

WEB_EXPORT size_t web_tuner_candidates(const lab_tuner *tuner) {
    return lab_tuner_progress_of(tuner).candidates_timed;
}

WEB_EXPORT void web_tuner_stop(lab_tuner *tuner) {
    lab_tuner_stop(tuner);
}
