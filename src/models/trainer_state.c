// All that a run depends on, as tensors with names: weights, moments, the optimizer's counts and the random state.
#include "models/trainer.h"

#include "base/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static const char second_moments[] = "optimizer.v.", loss_scale_name[] = "optimizer.loss_scale",
                  random_name[] = "random";

// Those of a wgf_adamw_state that outlast a step.
static const struct optimizer_word {
    const char *name, *dtype;
    size_t offset;
} optimizer_words[] = {
    {loss_scale_name, "F32", offsetof(wgf_adamw_state, loss_scale)},
    {"optimizer.steps", "I32", offsetof(wgf_adamw_state, steps)},
    {"optimizer.skipped_steps", "I32", offsetof(wgf_adamw_state, skipped_steps)},
    {"optimizer.good_steps", "I32", offsetof(wgf_adamw_state, good_steps)},
};

// ---- Listing

static wgf_status list_tensors(wgf_trainer *trainer, wgf_error *error) {
    static const char *const prefixes[] = {[WGF_WEIGHTS] = "", [WGF_M] = "optimizer.m.", [WGF_V] = second_moments};
    static const uint64_t one = 1, random_words = sizeof(wgf_gpt_random) / 4;
    wgf_gpt *model = &trainer->model;
    size_t count = WGF_COUNT(prefixes) * model->parameter_count + WGF_COUNT(optimizer_words) + 1;
    wgf_weight *tensor = wgf_arena_alloc(&model->arena, count * sizeof *tensor);
    wgf_view *place = wgf_arena_alloc(&model->arena, count * sizeof *place);
    if (!tensor || !place) return wgf_fail_memory(error);
    trainer->places = place;
    trainer->info.tensors = tensor;
    trainer->info.tensor_count = (uint32_t)count;
    trainer->info.weight_count = model->parameter_count;

    for (int facet = WGF_WEIGHTS; facet <= WGF_V; facet++) {
        for (const wgf_parameter *each = model->parameters; each < model->parameters + model->parameter_count; each++) {
            char name[sizeof second_moments + sizeof each->name];
            size_t length = (size_t)snprintf(name, sizeof name, "%s%s", prefixes[facet], each->name);
            *tensor++ = (wgf_weight){
                wgf_arena_copy(&model->arena, name, length), "F32", each->shape, NULL, each->rank, 4 * each->count};
            *place++ = wgf_facet_of(each, facet);
            if (facet == WGF_WEIGHTS) trainer->info.parameters += each->count;
        }
    }
    for (size_t i = 0; i < WGF_COUNT(optimizer_words); i++) {
        *tensor++ = (wgf_weight){optimizer_words[i].name, optimizer_words[i].dtype, &one, NULL, 1, 4};
        *place++ = wgf_view_at(model->report, optimizer_words[i].offset);
    }
    *tensor = (wgf_weight){random_name, "I32", &random_words, NULL, 1, sizeof(wgf_gpt_random)};
    *place = wgf_whole(model->random);
    return WGF_OK;
}

wgf_status wgf_trainer_write_random(wgf_trainer *trainer) {
    trainer->info.steps = trainer->random.steps;
    return wgf_write(trainer->model.context, wgf_whole(trainer->model.random), &trainer->random,
                     sizeof trainer->random);
}

wgf_status wgf_trainer_make_state(wgf_trainer *trainer, wgf_error *error) {
    const wgf_gpt *model = &trainer->model;
    WGF_TRY(list_tensors(trainer, error));
    WGF_TRY(wgf_gpt_initialize(model, error));
    trainer->stale_halves = true;
    trainer->random = (wgf_gpt_random){.seed = {(uint32_t)model->config.seed, (uint32_t)(model->config.seed >> 32)}};
    wgf_adamw_state optimizer = {.loss_scale = model->config.loss_scale};
    wgf_status status = wgf_write(model->context, wgf_whole(model->report), &optimizer, sizeof optimizer);
    if (status == WGF_OK) status = wgf_trainer_write_random(trainer);
    return wgf_relay(model->context, status, error);
}

static wgf_status find(const wgf_trainer *trainer, const char *name, uint64_t bytes, const void *data, uint32_t *number,
                       wgf_error *error) {
    const wgf_trainer_info *info = &trainer->info;
    // A cancelled callback may still ask.
    if (trainer->released) return wgf_fail(error, WGF_CANCELLED, "%s", trainer->state.message);
    if (!name) return wgf_fail(error, WGF_INVALID, "a tensor's name is NULL");
    for (*number = 0; strcmp(info->tensors[*number].name, name) != 0;)
        if (++*number == info->tensor_count) return wgf_fail(error, WGF_INVALID, "there is no tensor %.200s", name);
    if (bytes != info->tensors[*number].bytes) {
        return wgf_fail(error, WGF_INVALID, "%s has %" PRIu64 " bytes in this model, not %" PRIu64, name,
                        info->tensors[*number].bytes, bytes);
    }
    return data ? WGF_OK : wgf_fail(error, WGF_INVALID, "the data for %s is NULL", name);
}

// ---- Reading

wgf_status wgf_trainer_read(wgf_trainer *trainer, const char *name, void *data, uint64_t bytes, wgf_callback on_done,
                            void *user) {
    if (!trainer) return WGF_INVALID;
    wgf_error error;
    uint32_t number = 0;
    WGF_TRY(wgf_trainer_return(trainer, find(trainer, name, bytes, data, &number, &error), &error));
    return wgf_read(trainer->model.context, trainer->places[number], data, bytes, on_done, user);
}

// ---- Writing

static wgf_status check_values(const wgf_weight *given, wgf_error *error) {
    bool is_square = strncmp(given->name, second_moments, strlen(second_moments)) == 0;
    float least = is_square ? 0 : -INFINITY;
    if (strcmp(given->name, loss_scale_name) == 0) least = 1;
    for (uint64_t i = 0; i < given->bytes / sizeof(float); i++) {
        float value = 0;
        memcpy(&value, (const char *)given->data + i * sizeof value, sizeof value);
        if (isfinite(value) && value >= least) continue;
        return wgf_fail(error, WGF_INVALID, "%s holds %g at element %" PRIu64, given->name, value, i);
    }
    return WGF_OK;
}

static wgf_status check_count(const wgf_weight *given, wgf_error *error) {
    int32_t count = 0;
    memcpy(&count, given->data, sizeof count);
    return count >= 0 ? WGF_OK : wgf_fail(error, WGF_INVALID, "%s holds %" PRId32, given->name, count);
}

static wgf_status check_tensor(const wgf_trainer *trainer, const wgf_weight *given, wgf_error *error) {
    uint32_t number = 0;
    WGF_TRY(find(trainer, given->name, given->bytes, given->data, &number, error));
    const wgf_weight *own = &trainer->info.tensors[number];
    if (!given->dtype || strcmp(given->dtype, own->dtype) != 0)
        return wgf_fail(error, WGF_INVALID, "%s is %s, not %.20s", own->name, own->dtype,
                        given->dtype ? given->dtype : "NULL");
    if (given->rank != own->rank || !given->shape)
        return wgf_fail(error, WGF_INVALID, "%s has %" PRIu64 " axes, not %" PRIu64, own->name, own->rank,
                        given->shape ? given->rank : 0);
    for (uint64_t axis = 0; axis < own->rank; axis++) {
        if (given->shape[axis] == own->shape[axis]) continue;
        return wgf_fail(error, WGF_INVALID, "%s has size %" PRIu64 " on axis %" PRIu64 " in this model, not %" PRIu64,
                        own->name, own->shape[axis], axis, given->shape[axis]);
    }
    if (own->name == random_name) return WGF_OK; // any bits will do
    return strcmp(own->dtype, "F32") == 0 ? check_values(given, error) : check_count(given, error);
}

static wgf_status write_tensors(wgf_trainer *trainer, const wgf_weight *tensors, size_t count, wgf_error *error) {
    wgf_context *context = trainer->model.context;
    if (!tensors && count > 0) return wgf_fail(error, WGF_INVALID, "tensors is NULL");
    for (size_t i = 0; i < count; i++)
        WGF_TRY(check_tensor(trainer, &tensors[i], error));
    for (size_t i = 0; i < count; i++) {
        const wgf_weight *given = &tensors[i];
        uint32_t number = 0;
        WGF_TRY(find(trainer, given->name, given->bytes, given->data, &number, error));
        WGF_TRY(wgf_relay(context, wgf_write(context, trainer->places[number], given->data, given->bytes), error));
        trainer->stale_halves |= number < trainer->info.weight_count;
        if (strcmp(given->name, random_name) == 0) memcpy(&trainer->random, given->data, sizeof trainer->random);
    }
    trainer->info.steps = trainer->random.steps;
    return WGF_OK;
}

wgf_status wgf_trainer_write(wgf_trainer *trainer, const wgf_weight *tensors, size_t count) {
    if (!trainer) return WGF_INVALID;
    wgf_error error;
    return wgf_trainer_return(trainer, write_tensors(trainer, tensors, count, &error), &error);
}
