// train: runs the job on standard input through the trainer of trainer.h, and prints all that happened as JSON.
//
// A job has fields of the "config" and of the context's "device", and "actions". Each has one of:
//
//   "ids" and "labels"  a step at the learning "rate"; or without one, an evaluation. Neither is waited for
//   "reenter"           with those: the callback asks for a tensor, and then releases the trainer
//   "load" or "save"    a safetensors file of state
//   "wait", "release"   for all work; or the trainer
//   "leave"             releases the context, ahead of the trainer
#include "expect.h"

#include "formats/safetensors.h"

#include <jansson.h>
#include <math.h>
#include <wgflash/trainer.h>

typedef struct outcome {
    json_t *seen;
    wgf_step_result result;
    wgf_trainer *reentered;
} outcome;

static wgf_trainer *trainer;

static double number_in(const json_t *object, const char *name) {
    return json_number_value(json_object_get(object, name));
}

static void set_status(json_t *seen, wgf_status status, const char *message) {
    EXPECT(!json_object_get(seen, "status"));
    json_object_set_new(seen, "status", json_string(wgf_status_name(status)));
    json_object_set_new(seen, "message", json_string(status == WGF_OK ? "" : message));
}

static void set_number(json_t *seen, const char *name, double number) {
    json_object_set_new(seen, name, isfinite(number) ? json_real(number) : json_null());
}

#define REPORT(from, field) set_number(seen, #field, (double)(from)->field)

static void on_ready(wgf_status status, const char *message, void *seen) {
    set_status(seen, status, message);
}

static void release(void) {
    wgf_trainer_release(trainer);
    trainer = NULL;
}

static void reenter(wgf_trainer *reentered, json_t *seen) {
    static int32_t steps;
    wgf_status status = wgf_trainer_read(reentered, "optimizer.steps", &steps, sizeof steps, NULL, NULL);
    json_object_set_new(seen, "reading", json_string(wgf_status_name(status)));
    release();
}

static void on_done(wgf_status status, const char *message, void *user) {
    outcome *own = user;
    json_t *seen = own->seen;
    const wgf_step_result *result = &own->result;
    set_status(seen, status, message);
    REPORT(result, loss), REPORT(result, gradient_norm), REPORT(result, loss_scale);
    REPORT(result, skipped), REPORT(result, skipped_steps);
    if (own->reentered) reenter(own->reentered, seen);
    free(own);
}

static int32_t *ids_in(const json_t *action, const char *name) {
    const json_t *list = json_object_get(action, name);
    const wgf_trainer_config *config = wgf_trainer_describe(trainer)->config;
    if (!json_is_array(list)) return NULL;
    EXPECT(json_array_size(list) == (size_t)config->batch * config->context_length);
    int32_t *ids = malloc(json_array_size(list) * sizeof *ids);
    for (size_t i = 0; ids && i < json_array_size(list); i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(list, i));
    return ids;
}

static void queue(const json_t *action, json_t *seen) {
    int32_t *ids = ids_in(action, "ids");
    int32_t *labels = ids_in(action, "labels");
    outcome *own = calloc(1, sizeof *own);
    EXPECT(own != NULL);
    own->seen = seen;
    if (json_object_get(action, "reenter")) own->reentered = trainer;
    wgf_status status = WGF_PENDING;
    for (bool first = true; status == WGF_PENDING; first = false) {
        if (!first) wgf_poll(context);
        status =
            json_object_get(action, "rate")
                ? wgf_trainer_step(trainer, ids, labels, (float)number_in(action, "rate"), &own->result, on_done, own)
                : wgf_trainer_evaluate(trainer, ids, labels, &own->result, on_done, own);
    }
    if (status != WGF_OK) on_done(status, wgf_context_error(context), own);
    const wgf_stats *stats = wgf_context_stats(context);
    set_number(seen, "made", (double)(stats->buffers_made + stats->bind_groups_made + stats->pipelines_made));
    REPORT(wgf_trainer_describe(trainer), queued), REPORT(wgf_trainer_describe(trainer), steps);
    free(ids);
    free(labels);
}

static void load(const char *path, json_t *seen) {
    wgf_error error;
    wgf_safetensors file;
    OK(wgf_safetensors_open(path, &file, &error));
    wgf_weight *weights = calloc(file.count, sizeof *weights);
    for (size_t i = 0; weights && i < file.count; i++) {
        const wgf_stored_tensor *each = &file.tensors[i];
        weights[i] = (wgf_weight){each->name, each->dtype, each->shape, each->data, each->rank, each->bytes};
    }
    wgf_status status = wgf_trainer_write(trainer, weights, file.count);
    set_status(seen, status, wgf_context_error(context));
    free(weights);
    wgf_safetensors_close(&file);
}

static void save(const char *path) {
    const wgf_trainer_info *info = wgf_trainer_describe(trainer);
    wgf_error error;
    wgf_arena arena = {0};
    wgf_stored_tensor *stored = wgf_arena_alloc(&arena, info->tensor_count * sizeof *stored);
    for (size_t i = 0; stored && i < info->tensor_count; i++) {
        const wgf_weight *each = &info->tensors[i];
        void *data = wgf_arena_alloc(&arena, each->bytes);
        stored[i] = (wgf_stored_tensor){each->name, each->dtype, (uint32_t)each->rank, {0}, data, each->bytes};
        memcpy(stored[i].shape, each->shape, each->rank * sizeof *each->shape);
        OK(wgf_trainer_read(trainer, each->name, data, each->bytes, NULL, NULL));
    }
    OK(wgf_wait(context));
    OK(wgf_safetensors_write(path, stored, info->tensor_count, &error));
    wgf_arena_free(&arena);
}

static void act(const json_t *action, json_t *seen) {
    if (json_object_get(action, "ids")) queue(action, seen);
    if (json_object_get(action, "load")) load(json_string_value(json_object_get(action, "load")), seen);
    if (json_object_get(action, "save")) save(json_string_value(json_object_get(action, "save")));
    if (json_object_get(action, "wait")) OK(wgf_wait(context));
    if (json_object_get(action, "release")) release();
    if (json_object_get(action, "leave")) {
        wgf_context_release(context);
        context = NULL;
    }
}

static wgf_trainer_config config_of(const json_t *given) {
#define WHOLE(field) .field = (uint32_t)number_in(given, #field)
#define REAL(field) .field = (float)number_in(given, #field)
    return *WGF_TRAINER(WHOLE(architecture), WHOLE(vocab_size), WHOLE(context_length), WHOLE(layers), WHOLE(heads),
                        WHOLE(width), WHOLE(inner_width), WHOLE(without_rope), WHOLE(batch), WHOLE(dtype),
                        REAL(dropout), REAL(label_smoothing), REAL(beta1), REAL(beta2), REAL(epsilon),
                        REAL(weight_decay), REAL(clip), REAL(loss_scale), WHOLE(seed),
                        .memory_limit = (uint64_t)number_in(given, "memory_limit"));
}

static void train(const wgf_trainer_config *config, const json_t *actions, json_t *seen) {
    wgf_status status = wgf_trainer_create(context, config, on_ready, seen, &trainer);
    if (status != WGF_OK) {
        set_status(seen, status, wgf_context_error(context));
        set_number(seen, "buffers_made", (double)wgf_context_stats(context)->buffers_made);
        return;
    }
    const wgf_trainer_info *info = wgf_trainer_describe(trainer);
    REPORT(info, parameters), REPORT(info, state_bytes), REPORT(info, activation_bytes);
    json_object_set_new(seen, "settings", json_loads(info->config_json, 0, NULL));
    json_object_set_new(seen, "variants", json_string(info->variants));
    for (size_t i = 0; i < json_array_size(actions); i++) {
        json_t *result = json_object();
        json_array_append_new(json_object_get(seen, "results"), result);
        act(json_array_get(actions, i), result);
    }
    if (context) wgf_wait(context); // a failure has gone to its callback
    wgf_trainer_release(trainer);
    EXPECT(!context || wgf_context_stats(context)->bind_groups == 0);
}

int main(void) {
    json_t *job = json_loadf(stdin, 0, NULL);
    EXPECT(job != NULL);
    const json_t *device = json_object_get(job, "device");
    OK(wgf_context_open(WGF_OPEN(.without = (uint32_t)number_in(device, "without"),
                                 .default_limits = (uint32_t)number_in(device, "default_limits"),
                                 .binding_limit = (uint64_t)number_in(device, "binding_limit")),
                        NULL, NULL, &context));
    OK(wgf_wait(context));
    json_t *report = json_pack("{s[]}", "results");
    wgf_trainer_config config = config_of(json_object_get(job, "config"));
    uint64_t bytes = 0;
    wgf_trainer_estimate(context, &config, &bytes); // creating gives the same failure
    set_number(report, "estimate", (double)bytes);
    if (json_object_get(job, "actions")) train(&config, json_object_get(job, "actions"), report);
    wgf_context_release(context);
    json_dumpf(report, stdout, 0);
    json_decref(report);
    json_decref(job);
    return 0;
}
