#include "lab/tune/track.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "lab/inputs.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_SETS = 16,  // each is rendered anew for every candidate
    MOST_RUNS = 512, // in a batch: the host must encode them
};

wgf_status lab_tunable_call_init(lab_call *call, const lab_case *source, wgf_error *error) {
    WGF_TRY(lab_call_init(call, source, error));
    if (call->step_count == 1 && call->steps[0].desc == call->desc) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "it runs as other operators, which must be tuned under their own names");
}

wgf_status lab_track_init(lab_track *track, wgf_context *context, const lab_case *source, wgf_error *error) {
    track->context = context;
    WGF_TRY(lab_tunable_call_init(&track->call, source, error));
    lab_layout_init(&track->layout, &track->call, false);
    return lab_inputs_init(&track->inputs, &track->call, error);
}

wgf_status lab_track_upload(lab_track *track, wgf_error *error) {
    uint32_t sets = (uint32_t)wgf_min(lab_sets_for_timing(track->context, &track->layout), MOST_SETS);
    WGF_TRY(lab_stage_init(&track->stage, track->context, &track->layout, sets, error));
    WGF_TRY(lab_verifier_init(&track->verifier, &track->layout, &track->inputs, false, error));
    return lab_stage_upload(&track->stage, &track->inputs, error);
}

void lab_track_free(lab_track *track) {
    lab_verifier_free(&track->verifier);
    lab_inputs_free(&track->inputs);
    lab_stage_free(&track->stage);
    lab_call_free(&track->call);
}

// An explanation opens with "op: variant knobs".
wgf_status lab_find_choice(wgf_context *context, const lab_call *call, wgf_choice *choice, wgf_error *error) {
    wgf_plan *plan = NULL;
    WGF_TRY(lab_context_status(context, wgf_plan_create(context, call->desc, &plan), error));
    const char *variant = wgf_plan_variant(plan);
    const char *listed = wgf_plan_explain(plan) + strlen(call->problem.op->name) + strlen(": ") + strlen(variant);
    listed += *listed == ' ';
    lab_knobs knobs;
    snprintf(knobs.text, sizeof knobs.text, "%.*s", (int)strcspn(listed, " \n"), listed);
    wgf_text explanation = {0};
    wgf_status status = wgf_select(&call->problem, wgf_context_info(context)->caps, (wgf_forced){variant, knobs.text},
                                   choice, &explanation, error);
    wgf_text_free(&explanation);
    wgf_plan_release(plan);
    return status;
}

// ---- Work in the background

static void note_failure(lab_awaited *awaited, wgf_status status, const char *message) {
    if (status != WGF_OK && awaited->failure.status == WGF_OK) wgf_error_set(&awaited->failure, status, "%s", message);
}

static void on_arrival(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_awaited *awaited = user;
    awaited->pending--;
    awaited->arrived = wgf_now();
    note_failure(awaited, status, message);
}

// Takes the status of a call that was given on_arrival.
static void expect_arrival(const lab_track *track, lab_awaited *awaited, wgf_status status) {
    awaited->pending += status == WGF_OK;
    note_failure(awaited, status, wgf_context_error(track->context));
}

static wgf_status make_list(lab_track *track, lab_runner *runner, const wgf_choice *choice) {
    const char *op = track->call.problem.op->name;
    WGF_TRY(wgf_context_force(track->context, op, choice->variant->name, lab_knobs_of(choice).text));
    wgf_status status = lab_plans_create(&runner->plans, track->context, &track->call);
    wgf_context_force(track->context, op, NULL, NULL);
    WGF_TRY(status);
    WGF_TRY(wgf_list_create(track->context, &runner->list));
    WGF_TRY(lab_stage_record(&track->stage, &runner->plans, runner->list));
    return wgf_list_finish(runner->list, on_arrival, &runner->compiled);
}

void lab_track_enter(lab_track *track, lab_runner *runner, const wgf_choice *choice) {
    runner->is_used = true;
    runner->entered = runner->waits_since = wgf_now();
    expect_arrival(track, &runner->compiled, make_list(track, runner, choice));
}

void lab_runner_release(lab_runner *runner) {
    wgf_list_release(runner->list);
    lab_plans_release(&runner->plans);
    *runner = (lab_runner){0};
}

void lab_track_time(lab_track *track, const lab_runner *runner, double batch_seconds, double run_seconds) {
    uint32_t sets = track->stage.set_count;
    uint32_t repeats = run_seconds > 0 ? (uint32_t)ceil(fmin(batch_seconds / run_seconds, MOST_RUNS) / sets) : 1;
    track->work = (lab_awaited){0};
    track->runs = repeats * sets;
    track->gpu_seconds = 0;
    track->started = wgf_now();
    expect_arrival(track, &track->work,
                   lab_stage_time(&track->stage, runner->list, repeats, &track->gpu_seconds, on_arrival, &track->work));
}

double lab_track_seconds(const lab_track *track) {
    return (track->gpu_seconds > 0 ? track->gpu_seconds : fmax(track->work.arrived - track->started, 1e-9)) /
           track->runs;
}

void lab_track_check(lab_track *track, const lab_runner *runner) {
    track->work = (lab_awaited){0};
    if (lab_stage_run_afresh(&track->stage, &track->verifier, runner->list, &track->work.failure) != WGF_OK) return;
    for (size_t i = 0; i < track->verifier.window_count; i++) {
        const lab_window *window = &track->verifier.windows[i];
        wgf_view view = lab_stage_view(&track->stage, 0, window->range);
        expect_arrival(track, &track->work,
                       wgf_read(track->context, view, window->bytes, view.size, on_arrival, &track->work));
    }
}
