#include "lab/trial.h"

#include "base/sizes.h"
#include "lab/inputs.h"
#include "lab/op.h"
#include "lab/stage.h"
#include "lab/verify.h"

#include <stdlib.h>

// The case under one choice. It counts as passed until something goes wrong.
typedef struct attempt {
    lab_trial *trial;
    lab_result result;
    lab_plans plans;
    wgf_list *list;
    uint32_t runs;   // checked so far
    uint64_t digest; // of the first
} attempt;

struct lab_trial {
    wgf_context *context;
    lab_purpose purpose;
    lab_call call;
    lab_layout layout;
    lab_stage stage;
    lab_inputs inputs;
    lab_verifier verifier;
    lab_timer timer;
    bool warm;
    double grain;

    uint32_t pending;               // callbacks still to come
    void (*then)(lab_trial *trial); // the step that follows the last of them
    wgf_callback on_done;
    void *user;

    size_t current, attempt_count;
    attempt attempts[];
};

// ---- Outcomes and steps

// Keeps the first failure. `status` is WGF_UNSUPPORTED for what is beyond the device or the variant.
static void settle(attempt *a, wgf_status status, const char *message) {
    if (status == WGF_OK || a->result.outcome != LAB_PASSED) return;
    a->result.outcome = status == WGF_UNSUPPORTED ? LAB_SKIPPED : LAB_FAILED;
    wgf_error_set(&a->result.why, status, "%s", message);
}

static void settle_all(lab_trial *trial, wgf_status status, const char *message) {
    for (size_t i = 0; i < trial->attempt_count; i++)
        settle(&trial->attempts[i], status, message);
}

static void on_arrival(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    attempt *a = user;
    // A shader that does not compile, say, is a fault whatever its status.
    settle(a, status == WGF_UNSUPPORTED ? WGF_FAILED : status, message);
    if (--a->trial->pending == 0 && a->trial->then) a->trial->then(a->trial);
}

// Takes the status of a call that was given on_arrival.
static void expect_arrival(attempt *a, wgf_status status) {
    a->trial->pending += status == WGF_OK;
    settle(a, status, wgf_context_error(a->trial->context));
}

// The next attempt that still stands, from the current one on; or NULL.
static attempt *standing(lab_trial *trial) {
    while (trial->current < trial->attempt_count && trial->attempts[trial->current].result.outcome != LAB_PASSED)
        trial->current++;
    return trial->current < trial->attempt_count ? &trial->attempts[trial->current] : NULL;
}

// ---- Preparing

static wgf_status check_memory(const lab_call *call, const lab_layout *layout, wgf_error *error) {
    uint64_t bytes = wgf_add_sat(layout->bytes, lab_inputs_bytes(call));
    // The reference fills two doubles for each element of an output's row.
    for (uint32_t slot = 0; call->op->core->slots[slot].name; slot++) {
        const wgf_tensor *out = &call->problem.stored[slot];
        if (!lab_call_writes(call, slot) || wgf_tensor_elements(out) == 0 || (call->op->elementwise >> slot & 1))
            continue;
        bytes = wgf_add_sat(bytes, 2 * sizeof(double) * out->shape[out->rank - 1]);
    }
    if (bytes <= LAB_MOST_BYTES) return WGF_OK;
    return lab_invalid(call, error, "its tensors need at least %.3g GiB, but a case may take only %u GiB",
                       ldexp((double)bytes, -30), (unsigned)(LAB_MOST_BYTES >> 30));
}

wgf_status lab_validate(const lab_case *source, wgf_error *error) {
    lab_call call;
    wgf_status status = lab_call_init(&call, source, error);
    if (status != WGF_OK) return status == WGF_UNSUPPORTED ? WGF_OK : status;
    lab_layout layout;
    lab_layout_init(&layout, &call, true);
    status = check_memory(&call, &layout, error);
    lab_call_free(&call);
    return status;
}

static wgf_status make_stage(lab_trial *trial, const lab_case *source, wgf_error *error) {
    WGF_TRY(lab_call_init(&trial->call, source, error));
    lab_layout_init(&trial->layout, &trial->call, trial->purpose == LAB_CHECK);
    WGF_TRY(check_memory(&trial->call, &trial->layout, error));
    uint32_t sets = trial->purpose == LAB_BENCH ? lab_sets_for_timing(trial->context, &trial->layout) : 1;
    return lab_stage_init(&trial->stage, trial->context, &trial->layout, sets, error);
}

static wgf_status make_list(attempt *a) {
    lab_trial *trial = a->trial;
    lab_choice *choice = &a->result.choice;
    WGF_TRY(wgf_context_force(trial->context, trial->call.op->core->name, choice->variant, choice->knobs));
    WGF_TRY(lab_plans_create(&a->plans, trial->context, &trial->call));
    choice->variant = wgf_plan_variant(a->plans.last);
    a->result.explanation = wgf_plan_explain(a->plans.last);
    WGF_TRY(wgf_list_create(trial->context, &a->list));
    if (trial->call.source->specialized) WGF_TRY(wgf_list_specialize(a->list));
    WGF_TRY(lab_stage_record(&trial->stage, &a->plans, a->list));
    return wgf_list_finish(a->list, on_arrival, a);
}

lab_trial *lab_trial_create(wgf_context *context, const lab_case *source, lab_purpose purpose,
                            const lab_choice *choices, size_t choice_count) {
    lab_trial *trial = calloc(1, sizeof *trial + choice_count * sizeof(attempt));
    if (!trial) return NULL;
    trial->context = context;
    trial->purpose = purpose;
    trial->attempt_count = choice_count;
    wgf_error error = {0};
    wgf_status status = make_stage(trial, source, &error);
    for (size_t i = 0; i < choice_count; i++) {
        attempt *a = &trial->attempts[i];
        a->trial = trial;
        a->result =
            (lab_result){.name = source->name, .op = source->op, .choice = choices[i], .metric = source->metric};
        settle(a, status, error.message);
        if (status == WGF_OK) expect_arrival(a, make_list(a));
    }
    if (status == WGF_OK) wgf_context_force(context, trial->call.op->core->name, NULL, NULL);
    return trial;
}

// ---- Timing

void lab_trial_set_grain(lab_trial *trial, double seconds) {
    trial->grain = seconds;
}

static wgf_status start_work(void *work, uint32_t repeats, double *seconds, wgf_callback on_done, void *user) {
    attempt *a = work;
    return lab_stage_time(&a->trial->stage, a->list, repeats, seconds, on_done, user);
}

static void after_timing(lab_trial *trial);

static void time_next(lab_trial *trial) {
    trial->then = after_timing;
    for (attempt *a = NULL; trial->purpose == LAB_BENCH && trial->pending == 0 && (a = standing(trial));) {
        lab_workload workload = {start_work, a, trial->stage.set_count, trial->warm, trial->grain};
        expect_arrival(a, lab_timer_start(&trial->timer, trial->context, workload, on_arrival, a));
    }
    if (trial->pending == 0 && trial->on_done) trial->on_done(WGF_OK, "", trial->user);
}

static void after_timing(lab_trial *trial) {
    lab_result *result = &trial->attempts[trial->current++].result;
    result->timing = trial->timer.timing;
    result->work = trial->call.op->count(&trial->inputs);
    trial->warm = true;
    time_next(trial);
}

// ---- Checking

static void start_run(attempt *a) {
    lab_trial *trial = a->trial;
    wgf_error error = {0};
    settle(a, lab_stage_run_afresh(&trial->stage, &trial->verifier, a->list, &error), error.message);
    for (size_t i = 0; i < trial->verifier.window_count && a->result.outcome == LAB_PASSED; i++) {
        const lab_window *window = &trial->verifier.windows[i];
        wgf_view view = lab_stage_view(&trial->stage, 0, window->range);
        expect_arrival(a, wgf_read(trial->context, view, window->bytes, view.size, on_arrival, a));
    }
}

static void judge_run(lab_trial *trial) {
    attempt *a = &trial->attempts[trial->current];
    if (a->result.outcome != LAB_PASSED) return;
    uint32_t repeats = trial->call.source->repeats;
    uint64_t digest = repeats > 1 ? lab_verifier_digest(&trial->verifier) : 0;
    wgf_error error = {0};
    wgf_status status = WGF_OK;
    if (a->runs++ == 0) {
        a->digest = digest;
        status = lab_verify(&trial->verifier, &error);
    } else if (digest != a->digest) {
        status = wgf_fail(&error, WGF_FAILED, "run %u of %u gave other bits than the first", a->runs, repeats);
    }
    settle(a, status, error.message);
    if (a->runs >= repeats) trial->current++;
}

static void after_run(lab_trial *trial);

// All are checked before any is timed, so that the GPU does not cool between the timings.
static void check_next(lab_trial *trial) {
    trial->then = after_run;
    for (attempt *a = NULL; (a = standing(trial)); judge_run(trial)) {
        start_run(a);
        if (trial->pending > 0) return;
    }
    trial->current = 0;
    time_next(trial);
}

static void after_run(lab_trial *trial) {
    judge_run(trial);
    check_next(trial);
}

static wgf_status make_data(lab_trial *trial, wgf_error *error) {
    bool thorough = trial->purpose == LAB_CHECK;
    WGF_TRY(lab_inputs_init(&trial->inputs, &trial->call, error));
    WGF_TRY(lab_verifier_init(&trial->verifier, &trial->layout, &trial->inputs, thorough, error));
    return thorough ? WGF_OK : lab_stage_upload(&trial->stage, &trial->inputs, error);
}

void lab_trial_run(lab_trial *trial, wgf_callback on_done, void *user) {
    trial->on_done = on_done;
    trial->user = user;
    wgf_error error = {0};
    if (standing(trial)) settle_all(trial, make_data(trial, &error), error.message);
    trial->then = check_next;
    if (trial->pending == 0) check_next(trial);
}

// ---- Results

uint64_t lab_trial_bytes(const lab_trial *trial) {
    return trial->stage.set_count * trial->layout.bytes;
}

lab_result *lab_trial_result(lab_trial *trial, size_t index) {
    return index < trial->attempt_count ? &trial->attempts[index].result : NULL;
}

void lab_trial_release(lab_trial *trial) {
    if (!trial) return;
    for (size_t i = 0; i < trial->attempt_count; i++) {
        wgf_list_release(trial->attempts[i].list);
        lab_plans_release(&trial->attempts[i].plans);
    }
    lab_verifier_free(&trial->verifier);
    lab_inputs_free(&trial->inputs);
    lab_stage_free(&trial->stage);
    lab_call_free(&trial->call);
    free(trial);
}
