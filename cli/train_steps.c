// The training loop. Each step that ends queues more from its callback, so the GPU rests only at validations and saves.
#include "base/array.h"
#include "base/clock.h"
#include "lab/stage.h"
#include "signals.h"
#include "train.h"

#include <math.h>

enum { SECONDS_BETWEEN_SAVES = 60, SHALLOW_QUEUE = 2, DEEP_QUEUE = WGF_TRAINER_QUEUE - 1 };
static const double slow_step_seconds = 0.05;

// ---- Steps

typedef struct slot {
    struct loop *loop;
    wgf_step_result result;
    bool has_ended;
} slot;

typedef struct loop {
    cli_training *job;
    slot slots[WGF_TRAINER_QUEUE]; // by step, in a ring
    uint32_t queued, depth;        // the last step queued, and how many may be under way
    double step_time, save_time;   // of the last of each
    wgf_error failure;
} loop;

static bool validates_at(const cli_training *job, uint32_t step) {
    const wgf_recipe *settings = &job->settings;
    return job->tokens.validation > 0 && step > 0 && (step % settings->validate_every == 0 || step == settings->steps);
}

static bool saves_at(const loop *l, uint32_t step) {
    uint32_t every = l->job->settings.save_every;
    if (step == l->job->settings.steps || cli_caught_signal()) return true;
    return every > 0 ? step % every == 0 : wgf_now() - l->save_time >= SECONDS_BETWEEN_SAVES;
}

static void on_step(wgf_status status, const char *message, void *user);

static wgf_status queue_step(loop *l, wgf_error *error) {
    cli_training *job = l->job;
    uint32_t step = l->queued + 1;
    if (!WGF_RESERVE(job->history, job->history_capacity, step)) return wgf_fail_memory(error);
    float rate = wgf_recipe_learning_rate(&job->settings, step);
    job->history[step - 1] = (wgf_step_record){.validation_loss = NAN, .learning_rate = rate};
    wgf_tokens_training_batch(&job->tokens, job->settings.seed, step, &job->batch);
    slot *place = &l->slots[step % WGF_TRAINER_QUEUE];
    *place = (slot){.loop = l};
    wgf_status status =
        wgf_trainer_step(job->trainer, job->batch.ids, job->batch.labels, rate, &place->result, on_step, place);
    l->queued += status == WGF_OK;
    return lab_context_status(job->context, status, error);
}

static void fill_queue(loop *l) {
    while (l->failure.status == WGF_OK && l->queued - l->job->done < l->depth && !validates_at(l->job, l->queued) &&
           !saves_at(l, l->queued))
        queue_step(l, &l->failure);
}

static wgf_status record_step(cli_training *job, const wgf_step_result *result, wgf_error *error) {
    if (!isfinite(result->loss)) return cli_diverged(job, "the loss", job->done + 1, error);
    wgf_step_record *record = &job->history[job->done++];
    record->loss = result->loss;
    record->gradient_norm = result->skipped || !isfinite(result->gradient_norm) ? NAN : result->gradient_norm;
    if (!validates_at(job, job->done)) cli_progress_step(job); // or else after the validation
    return WGF_OK;
}

static void on_step(wgf_status status, const char *message, void *user) {
    slot *ended = user;
    loop *l = ended->loop;
    ended->has_ended = true;
    if (status != WGF_OK && l->failure.status == WGF_OK) wgf_error_set(&l->failure, status, "%s", message);
    while (l->failure.status == WGF_OK && l->job->done < l->queued) {
        const slot *next = &l->slots[(l->job->done + 1) % WGF_TRAINER_QUEUE];
        if (!next->has_ended) break;
        record_step(l->job, &next->result, &l->failure);
    }
    // A long queue of slow steps would keep Ctrl-C waiting.
    double now = wgf_now();
    l->depth = now - l->step_time > slow_step_seconds ? SHALLOW_QUEUE : l->depth + (l->depth < DEEP_QUEUE);
    l->step_time = now;
    fill_queue(l);
}

// Takes at least one step, and goes on to the next that calls for a validation or a save.
static wgf_status run_steps(loop *l, wgf_error *error) {
    l->step_time = wgf_now();
    WGF_TRY(queue_step(l, error));
    fill_queue(l);
    wgf_status status = wgf_wait(l->job->context);
    if (l->failure.status == WGF_OK) return lab_context_status(l->job->context, status, error);
    *error = l->failure;
    return error->status;
}

// ---- Between steps

static wgf_status evaluate(cli_training *job, float *loss, wgf_error *error) {
    wgf_step_result result = {0};
    wgf_status status = wgf_trainer_evaluate(job->trainer, job->batch.ids, job->batch.labels, &result, NULL, NULL);
    if (status == WGF_OK) status = wgf_wait(job->context);
    WGF_TRY(lab_context_status(job->context, status, error));
    *loss = result.loss;
    return isfinite(*loss) ? WGF_OK : cli_diverged(job, "the loss after the update", job->done, error);
}

static wgf_status validate(cli_training *job, wgf_error *error) {
    double sum = 0;
    double labels = 0;
    for (uint32_t index = 0;; index++) {
        size_t count = wgf_tokens_validation_batch(&job->tokens, index, job->settings.validation_batches, &job->batch);
        if (count == 0) break;
        float loss = 0;
        WGF_TRY(evaluate(job, &loss, error));
        sum += loss * (double)count;
        labels += (double)count;
    }
    job->history[job->done - 1].validation_loss = (float)(sum / labels);
    return WGF_OK;
}

// The last update may have left weights that are finite and yet overflow, so the next batch tries them first.
static wgf_status save_if_sound(loop *l, wgf_error *error) {
    cli_training *job = l->job;
    float loss = 0;
    wgf_tokens_training_batch(&job->tokens, job->settings.seed, (uint64_t)job->done + 1, &job->batch);
    WGF_TRY(evaluate(job, &loss, error));
    WGF_TRY(cli_save(job, error));
    l->save_time = wgf_now();
    return WGF_OK;
}

static wgf_status run_loop(loop *l, wgf_error *error) {
    cli_training *job = l->job;
    // A resumed run may find itself at its last step, and yet lack that step's validation, or some of the files.
    do {
        bool takes_steps = job->done < job->settings.steps;
        if (takes_steps) WGF_TRY(run_steps(l, error));
        if (validates_at(job, job->done)) {
            WGF_TRY(validate(job, error));
            if (takes_steps) cli_progress_step(job);
        }
        if (saves_at(l, job->done)) WGF_TRY(save_if_sound(l, error));
    } while (job->done < job->settings.steps && !(cli_caught_signal() && job->saved == job->done));
    return WGF_OK;
}

wgf_status cli_train_steps(cli_training *job, wgf_error *error) {
    loop l = {.job = job, .queued = job->done, .depth = SHALLOW_QUEUE, .save_time = wgf_now()};
    cli_catch_signals();
    cli_progress_start(job);
    wgf_status status = run_loop(&l, error);
    cli_progress_break(job);
    return status;
}
