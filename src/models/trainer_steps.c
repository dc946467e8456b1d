// Steps and evaluations. Each writes its input, submits its list and asks for its report, all in the device's one
// queue: so the next can follow at once, and use the same buffers.
#include "models/trainer.h"

#include "models/settings.h"

#include <math.h>
#include <string.h>

typedef struct batch {
    const int32_t *ids, *labels;
    float learning_rate;
} batch;

static wgf_step_result result_of(const wgf_trainer_job *job) {
    double loss = 0;
    for (uint32_t chunk = 0; chunk < job->trainer->model.chunk_count; chunk++)
        loss += (double)job->shares[chunk] * job->report->losses[chunk];
    if (!job->trains) return (wgf_step_result){.loss = (float)loss};
    const wgf_adamw_state *optimizer = &job->report->optimizer;
    return (wgf_step_result){.loss = (float)loss,
                             .gradient_norm = optimizer->gradient_norm,
                             .loss_scale = optimizer->loss_scale,
                             .skipped = optimizer->was_skipped,
                             .skipped_steps = optimizer->skipped_steps};
}

// The job is free again before its callback, which may queue another or release the trainer.
static void on_report(wgf_status status, const char *message, void *user) {
    wgf_trainer_job *job = user;
    wgf_trainer *trainer = job->trainer;
    if (trainer->released) {
        status = WGF_CANCELLED;
        message = trainer->state.message;
    }
    if (status == WGF_OK && job->result) *job->result = result_of(job);
    job->trainer = NULL;
    trainer->info.queued--;
    if (job->on_done) job->on_done(status, message, job->user);
    wgf_trainer_unreference(trainer);
}

// Checks the labels, and finds each chunk's share of them.
static wgf_status share_labels(const wgf_gpt *model, const int32_t *labels, float *shares, wgf_error *error) {
    if (!labels) return wgf_fail(error, WGF_INVALID, "labels is NULL");
    memset(shares, 0, model->chunk_count * sizeof *shares);
    float total = 0; // exact, since a step has at most 2^24 tokens
    for (uint32_t i = 0; i < model->tokens; i++) {
        if (labels[i] == WGF_NO_LABEL) continue;
        WGF_TRY(wgf_check_ids("labels", labels, i, i + 1, model->config.vocab_size, error));
        shares[i / model->chunk_tokens]++;
        total++;
    }
    for (uint32_t chunk = 0; total > 0 && chunk < model->chunk_count; chunk++)
        shares[chunk] /= total;
    return WGF_OK;
}

static wgf_status submit(wgf_trainer *trainer, wgf_trainer_job *job, const batch *input) {
    const wgf_gpt *model = &trainer->model;
    wgf_context *context = model->context;
    uint64_t chunk_bytes = model->chunk_count * sizeof(float);
    if (trainer->stale_halves) WGF_TRY(wgf_list_submit(trainer->lists[WGF_GPT_HALVING]));
    trainer->stale_halves = false;
    WGF_TRY(wgf_write(context, wgf_whole(model->ids), input->ids, model->tokens * sizeof *input->ids));
    WGF_TRY(wgf_write(context, wgf_whole(model->labels), input->labels, model->tokens * sizeof *input->labels));
    if (job->trains) {
        WGF_TRY(wgf_write(context, wgf_whole(model->shares), job->shares, chunk_bytes));
        WGF_TRY(wgf_write(context, wgf_whole(model->learning_rate), &input->learning_rate, sizeof(float)));
        WGF_TRY(wgf_list_submit(trainer->lists[WGF_GPT_STEP]));
        trainer->random.steps++;
        WGF_TRY(wgf_trainer_write_random(trainer));
    } else {
        WGF_TRY(wgf_list_submit(trainer->lists[WGF_GPT_EVALUATION]));
    }
    return wgf_read(context, wgf_whole(model->report), job->report, sizeof *job->report + chunk_bytes, on_report, job);
}

// `wanted` has the fields of a job that come from the user.
static wgf_status queue(wgf_trainer *trainer, const batch *input, wgf_trainer_job wanted, wgf_error *error) {
    const wgf_gpt *model = &trainer->model;
    if (trainer->state.status != WGF_OK) return wgf_fail(error, trainer->state.status, "%s", trainer->state.message);
    if (trainer->info.queued == WGF_TRAINER_QUEUE)
        return wgf_fail(error, WGF_PENDING, "%d steps and evaluations are already under way", WGF_TRAINER_QUEUE);
    if (!(input->learning_rate >= 0 && isfinite(input->learning_rate)))
        return wgf_fail(error, WGF_INVALID, "learning_rate is %g; it must be finite and at least 0",
                        input->learning_rate);
    WGF_TRY(wgf_check_ids("ids", input->ids, 0, model->tokens, model->config.vocab_size, error));
    wgf_trainer_job *job = trainer->jobs;
    while (job->trainer)
        job++;
    wanted.shares = job->shares;
    wanted.report = job->report;
    *job = wanted;
    WGF_TRY(share_labels(model, input->labels, job->shares, error));
    WGF_TRY(wgf_relay(model->context, submit(trainer, job, input), error));
    job->trainer = trainer;
    trainer->info.queued++;
    trainer->references++;
    return WGF_OK;
}

wgf_status wgf_trainer_step(wgf_trainer *trainer, const int32_t *ids, const int32_t *labels, float learning_rate,
                            wgf_step_result *result, wgf_callback on_done, void *user) {
    if (!trainer) return WGF_INVALID;
    wgf_error error;
    wgf_trainer_job job = {.trains = true, .result = result, .on_done = on_done, .user = user};
    return wgf_trainer_return(trainer, queue(trainer, &(batch){ids, labels, learning_rate}, job, &error), &error);
}

wgf_status wgf_trainer_evaluate(wgf_trainer *trainer, const int32_t *ids, const int32_t *labels,
                                wgf_step_result *result, wgf_callback on_done, void *user) {
    if (!trainer) return WGF_INVALID;
    wgf_error error;
    wgf_trainer_job job = {.result = result, .on_done = on_done, .user = user};
    return wgf_trainer_return(trainer, queue(trainer, &(batch){ids, labels, 0}, job, &error), &error);
}
