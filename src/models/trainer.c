// Setting a trainer up for its device, and taking it down.
#include "models/trainer.h"

#include "base/sized.h"

#include <stdlib.h>

wgf_status wgf_trainer_return(const wgf_trainer *trainer, wgf_status status, const wgf_error *error) {
    return status == WGF_OK ? WGF_OK : wgf_report(trainer->model.context, "trainer", error);
}

static wgf_status lay_out(wgf_gpt *model, const wgf_trainer_config *given, wgf_error *error) {
    const wgf_device_info *device = wgf_context_info(model->context);
    if (!device) return wgf_fail(error, WGF_PENDING, "the context is not ready");
    WGF_TRY(wgf_read_sized(&model->config, sizeof model->config, given, "config", error));
    WGF_TRY(wgf_gpt_check_config(&model->config, error));
    return wgf_gpt_lay_out(model, device->caps, error);
}

wgf_status wgf_trainer_estimate(wgf_context *context, const wgf_trainer_config *config, uint64_t *bytes) {
    if (!context) return WGF_INVALID;
    if (!bytes) return wgf_context_set_error(context, WGF_INVALID, "trainer: bytes is NULL");
    wgf_error error;
    wgf_gpt model = {.context = context};
    wgf_status status = lay_out(&model, config, &error);
    *bytes = model.state_bytes + model.activation_bytes;
    wgf_arena_free(&model.arena);
    return status == WGF_OK ? WGF_OK : wgf_report(context, "trainer", &error);
}

// The first failure is the one that the user hears of, once all the lists have ended.
static void on_compiled(wgf_status status, const char *message, void *user) {
    wgf_trainer *trainer = user;
    wgf_error *state = &trainer->state;
    if (status == WGF_OUT_OF_MEMORY && state->status == WGF_PENDING) {
        double needed = (double)(trainer->model.state_bytes + trainer->model.activation_bytes) * 0x1p-20;
        wgf_error_set(state, status, "the model needs %.1f MiB: %s", needed, message);
    }
    if (status != WGF_OK && state->status == WGF_PENDING) wgf_error_set(state, status, "%s", message);
    if (--trainer->compiling == 0) {
        if (state->status == WGF_PENDING) *state = (wgf_error){WGF_OK, ""};
        if (trainer->on_ready) trainer->on_ready(state->status, state->message, trainer->user);
    }
    wgf_trainer_unreference(trainer);
}

static wgf_status make_lists(wgf_trainer *trainer, wgf_error *error) {
    wgf_context *context = trainer->model.context;
    wgf_error_set(&trainer->state, WGF_PENDING, "its shaders are still being compiled");
    for (int i = 0; i < WGF_GPT_LISTS; i++) {
        WGF_TRY(wgf_gpt_record(&trainer->model, i, &trainer->lists[i], &trainer->log, error));
        WGF_TRY(wgf_relay(context, wgf_list_finish(trainer->lists[i], on_compiled, trainer), error));
        trainer->compiling++;
        trainer->references++;
    }
    return WGF_OK;
}

static wgf_status set_up(wgf_trainer *trainer, const wgf_trainer_config *given, wgf_error *error) {
    wgf_gpt *model = &trainer->model;
    WGF_TRY(lay_out(model, given, error));
    uint64_t at_first = wgf_context_stats(model->context)->buffer_bytes;
    WGF_TRY(wgf_gpt_allocate(model, error));
    WGF_TRY(make_lists(trainer, error)); // which compile while the weights are made
    WGF_TRY(wgf_trainer_make_state(trainer, error));
    for (wgf_trainer_job *job = trainer->jobs; job < trainer->jobs + WGF_TRAINER_QUEUE; job++) {
        job->shares = wgf_arena_alloc(&model->arena, model->chunk_count * sizeof(float));
        job->report = wgf_arena_alloc(&model->arena, sizeof *job->report + model->chunk_count * sizeof(float));
    }
    wgf_gpt_print_config(&model->config, &trainer->config_json);
    if (model->arena.failed || trainer->config_json.failed) return wgf_fail_memory(error);

    wgf_trainer_info *info = &trainer->info;
    info->config = &model->config;
    info->variants = wgf_text_string(&trainer->log.variants);
    info->explanation = wgf_text_string(&trainer->log.explanation);
    info->config_json = wgf_text_string(&trainer->config_json);
    info->state_bytes = model->state_bytes;
    info->activation_bytes = wgf_context_stats(model->context)->buffer_bytes - at_first - model->state_bytes;
    return WGF_OK;
}

wgf_status wgf_trainer_create(wgf_context *context, const wgf_trainer_config *config, wgf_callback on_ready, void *user,
                              wgf_trainer **trainer) {
    if (trainer) *trainer = NULL;
    if (!context) return WGF_INVALID;
    if (!trainer) return wgf_context_set_error(context, WGF_INVALID, "trainer: the pointer for the result is NULL");
    wgf_trainer *made = malloc(sizeof *made);
    if (!made) return wgf_context_set_error(context, WGF_OUT_OF_MEMORY, "trainer: the host is out of memory");
    *made = (wgf_trainer){.model.context = context, .references = 1, .user = user};
    wgf_error error;
    if (set_up(made, config, &error) != WGF_OK) {
        wgf_trainer_release(made);
        return wgf_report(context, "trainer", &error);
    }
    made->on_ready = on_ready; // not before, since a call that fails has no callback
    *trainer = made;
    return WGF_OK;
}

const wgf_trainer_info *wgf_trainer_describe(const wgf_trainer *trainer) {
    return trainer ? &trainer->info : NULL;
}

void wgf_trainer_unreference(wgf_trainer *trainer) {
    if (--trainer->references > 0) return;
    wgf_plan_log_free(&trainer->log);
    wgf_text_free(&trainer->config_json);
    wgf_arena_free(&trainer->model.arena);
    free(trainer);
}

void wgf_trainer_release(wgf_trainer *trainer) {
    if (!trainer || trainer->released) return;
    trainer->released = true;
    wgf_error_set(&trainer->state, WGF_CANCELLED, "the trainer was released");
    for (int i = 0; i < WGF_GPT_LISTS; i++)
        wgf_list_release(trainer->lists[i]);
    wgf_gpt_release(&trainer->model);
    wgf_trainer_unreference(trainer);
}
