// A run of training on the bytes of a text, for js/src/models/trainer.ts. It takes the steps of `wgflash train`.
#include "base/array.h"
#include "base/digest.h"
#include "base/text.h"
#include "draft.h"
#include "models/batches.h"
#include "models/recipe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct web_run {
    wgf_recipe recipe;
    wgf_tokens tokens;
    wgf_batch batch;
    wgf_trainer *trainer;
    wgf_step_result result; // of the latest step
    wgf_text listing;
} web_run;

// ---- Settings

#define WHOLE(name, member)                                                                                            \
    { name, offsetof(wgf_recipe, member), false }

static const struct setting {
    const char *name;
    size_t offset;
    bool is_real; // a double, and not a uint32_t
} settings[] = {
    WHOLE("layers", layers),
    WHOLE("heads", heads),
    WHOLE("width", width),
    WHOLE("context", context),
    WHOLE("batch", batch),
    WHOLE("dtype", dtype),
    WHOLE("seed", seed),
    WHOLE("warmup", warmup),
    WHOLE("decaySteps", decay_steps),
    {"lr", offsetof(wgf_recipe, lr), true},
};

// Sets one unless `value` is negative, and gives what it then is; or -1 if there is no such setting.
WEB_EXPORT double web_run_settle(web_run *run, const char *name, double value) {
    for (const struct setting *row = settings; row < settings + WGF_COUNT(settings); row++) {
        if (strcmp(row->name, name) != 0) continue;
        void *field = (char *)&run->recipe + row->offset;
        if (value >= 0 && row->is_real) *(double *)field = value;
        if (value >= 0 && !row->is_real) *(uint32_t *)field = (uint32_t)value;
        return row->is_real ? *(double *)field : *(uint32_t *)field;
    }
    return -1;
}

// ---- The run

// NULL if out of memory.
WEB_EXPORT web_run *web_run_create(void) {
    web_run *run = calloc(1, sizeof *run);
    if (run) run->recipe = wgf_usual_recipe;
    return run;
}

// A step that is under way is cancelled, and so writes no result.
WEB_EXPORT void web_run_release(web_run *run) {
    wgf_trainer_release(run->trainer);
    free((void *)run->tokens.bytes);
    free(run->batch.ids);
    wgf_text_free(&run->listing);
    free(run);
}

// Call it once. Gives the room for the text, or NULL.
WEB_EXPORT char *web_run_add_text(web_run *run, size_t bytes) {
    char *text = malloc(bytes + 1);
    run->tokens = (wgf_tokens){.bytes = text, .count = bytes};
    return text;
}

WEB_EXPORT wgf_status web_run_start(web_run *run, wgf_context *context, wgf_callback on_ready, void *user) {
    const wgf_recipe *recipe = &run->recipe;
    wgf_error error;
    wgf_trainer_config config = wgf_recipe_config(recipe, UINT8_MAX + 1);
    wgf_status status = wgf_trainer_configure(&config, error.message, sizeof error.message);
    if (status == WGF_OK) status = wgf_tokens_split(&run->tokens, recipe->context, recipe->validation, &error);
    if (status != WGF_OK) return wgf_context_set_error(context, status, error.message);
    size_t count = (size_t)recipe->batch * recipe->context;
    int32_t *ids = calloc(count, 2 * sizeof *ids);
    if (!ids) return wgf_context_set_error(context, wgf_fail_memory(&error), error.message);
    run->batch = (wgf_batch){recipe->batch, recipe->context, ids, ids + count};
    return wgf_trainer_create(context, &config, on_ready, user, &run->trainer);
}

WEB_EXPORT double web_run_steps(const web_run *run) {
    return (double)wgf_trainer_describe(run->trainer)->steps;
}

WEB_EXPORT wgf_status web_run_step(web_run *run, wgf_callback on_done, void *user) {
    uint32_t step = (uint32_t)wgf_trainer_describe(run->trainer)->steps + 1;
    wgf_tokens_training_batch(&run->tokens, run->recipe.seed, step, &run->batch);
    float rate = wgf_recipe_learning_rate(&run->recipe, step);
    return wgf_trainer_step(run->trainer, run->batch.ids, run->batch.labels, rate, &run->result, on_done, user);
}

WEB_EXPORT float web_run_loss(const web_run *run) {
    return run->result.loss;
}

// ---- Its state

// JSON, or NULL if out of memory. The first weightCount tensors are the model's weights.
//   {"parameters", "weightCount", "config": {...}, "tensors": [{"name", "dtype", "bytes", "shape"}, ...]}
WEB_EXPORT const char *web_run_describe(web_run *run) {
    const wgf_trainer_info *info = wgf_trainer_describe(run->trainer);
    wgf_text *out = &run->listing;
    wgf_text_clear(out);
    wgf_text_printf(out, "{\"parameters\": %" PRIu64 ", \"weightCount\": %" PRIu32 ", \"config\": %s, \"tensors\": [",
                    info->parameters, info->weight_count, info->config_json);
    for (const wgf_weight *each = info->tensors; each < info->tensors + info->tensor_count; each++) {
        wgf_text_printf(out, "%s{\"name\": \"%s\", \"dtype\": \"%s\", \"bytes\": %" PRIu64 ", \"shape\": [",
                        each > info->tensors ? ", " : "", each->name, each->dtype, each->bytes);
        for (uint64_t axis = 0; axis < each->rank; axis++)
            wgf_text_printf(out, "%s%" PRIu64, axis > 0 ? ", " : "", each->shape[axis]);
        wgf_text_printf(out, "]}");
    }
    wgf_text_printf(out, "]}");
    return out->failed ? NULL : out->data;
}

// Digests keep the 53 bits that a JavaScript number holds.
enum { DROPPED_BITS = 11 };

WEB_EXPORT uint64_t web_run_text_digest(const web_run *run) {
    return wgf_digest_bytes(0, run->tokens.bytes, run->tokens.count) >> DROPPED_BITS;
}

// As a checkpoint's: a sum, so that the order of the tensors does not matter.
WEB_EXPORT uint64_t web_draft_checksum(const web_draft *draft, const char *notes) {
    uint64_t sum = wgf_digest_bytes(0, notes, strlen(notes));
    for (const wgf_weight *each = draft->weights; each < draft->weights + draft->weight_count; each++)
        sum += wgf_digest_bytes(wgf_digest_bytes(0, each->name, strlen(each->name)), each->data, (size_t)each->bytes);
    return sum >> DROPPED_BITS;
}

// Fills a weight of the draft, which has the name and size of one of the trainer's tensors.
WEB_EXPORT wgf_status web_run_read(const web_run *run, const web_draft *draft, size_t index, wgf_callback on_done,
                                   void *user) {
    const wgf_weight *weight = &draft->weights[index];
    return wgf_trainer_read(run->trainer, weight->name, (void *)weight->data, weight->bytes, on_done, user);
}

WEB_EXPORT wgf_status web_run_write(const web_run *run, const web_draft *draft) {
    return wgf_trainer_write(run->trainer, draft->weights, draft->weight_count);
}
