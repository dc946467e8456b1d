// The trainer's bench cases, on GPT-2 124M's shape. A run is one step, from token ids to the loss in host memory.
#include "lab/models/bench.h"

#include "base/text.h"
#include "lab/data.h"
#include "lab/models/random_models.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TOKENS = 10240, CHECKED_TOKENS = 4 };

// In the loss of the checked tokens, whose logits have a deviation of 0.55. Rounding to f16 moves it by under 0.001.
static const double tolerance = 0.005;

// So small that a step is sure to lower the loss of its own batch.
static const float learning_rate = 1e-5F;

enum { BATCH, CONTEXT, LAYERS, HEADS, VOCAB, ATTRS };

// clang-format off
#define SIZES(batch, context, layers, heads, vocab)                                                                    \
    .op = "train", .attr_count = ATTRS, .attrs = (const lab_attr[]){                                                   \
        {"batch", #batch}, {"context", #context}, {"layers", #layers}, {"heads", #heads}, {"vocab", #vocab}}
// clang-format on

static const lab_case cases[] = {
    {.name = "train_step", .suite = "headline", .preset = "model", SIZES(8, 1024, 12, 12, 50257)},
    {.name = "train_1k", .preset = "scale", SIZES(1, 1024, 12, 12, 50257)},
    {.name = "train_10k", .preset = "scale", SIZES(1, 10240, 12, 12, 50257)},
    {.name = "train_one_layer", .preset = "smoke", SIZES(2, 32, 1, 1, 257)},
    {0},
};

typedef struct state {
    lab_random_model model;
    wgf_trainer *trainer;
    wgf_text explanation;
    wgf_callback on_checked;
    int32_t ids[MOST_TOKENS + 1]; // each is the label of the one before
    wgf_step_result checked, first_step, after_it;
} state;

static wgf_status run(lab_model_bench *bench, wgf_callback on_done) {
    state *s = bench->state;
    return wgf_trainer_step(s->trainer, s->ids, s->ids + 1, learning_rate, NULL, on_done, bench);
}

static uint32_t last_sequence_start(const wgf_trainer_config *config) {
    return (config->batch - 1) * config->context_length;
}

// The reference can afford a few tokens, so only those of the last sequence get labels. Then comes a step.
static wgf_status run_for_check(lab_model_bench *bench) {
    state *s = bench->state;
    uint32_t first = last_sequence_start(wgf_trainer_describe(s->trainer)->config);
    int32_t labels[MOST_TOKENS];
    for (uint32_t i = 0; i < MOST_TOKENS; i++)
        labels[i] = i >= first && i < first + CHECKED_TOKENS ? s->ids[i + 1] : WGF_NO_LABEL;
    WGF_TRY(wgf_trainer_evaluate(s->trainer, s->ids, labels, &s->checked, NULL, NULL));
    WGF_TRY(wgf_trainer_step(s->trainer, s->ids, s->ids + 1, learning_rate, &s->first_step, NULL, NULL));
    return wgf_trainer_evaluate(s->trainer, s->ids, s->ids + 1, &s->after_it, s->on_checked, bench);
}

static void on_ready(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released
    lab_model_bench *bench = user;
    if (status == WGF_OK) {
        status = run_for_check(bench);
        message = wgf_context_error(bench->context);
    }
    if (status != WGF_OK) ((state *)bench->state)->on_checked(status, message, bench);
}

static wgf_status check(lab_model_bench *bench, wgf_error *error) {
    const state *s = bench->state;
    const wgf_trainer_config *config = wgf_trainer_describe(s->trainer)->config;
    double loss = 0;
    if (!lab_gpt2_loss(&s->model, config, s->ids + last_sequence_start(config), CHECKED_TOKENS, &loss))
        return wgf_fail_memory(error);
    if (!(fabs(s->checked.loss - loss) <= tolerance))
        return wgf_fail(error, WGF_FAILED, "the loss is %g, and the reference's is %g", s->checked.loss, loss);
    if (s->after_it.loss < s->first_step.loss && !s->first_step.skipped) return WGF_OK;
    return wgf_fail(error, WGF_FAILED, "a step with a gradient of norm %g took its batch's loss from %g to %g",
                    s->first_step.gradient_norm, s->first_step.loss, s->after_it.loss);
}

// The backward pass has twice the products of the forward one.
static lab_work work_of(const wgf_trainer_config *c) {
    double matrices = 1.0 * c->width * (c->layers * (4.0 * c->width + 2.0 * c->inner_width) + c->vocab_size);
    double attention = 2.0 * c->layers * c->context_length * c->width;
    return (lab_work){.flops = 3 * (2 * matrices + attention) * c->batch * c->context_length};
}

static wgf_status start(lab_model_bench *bench, const lab_case *source, wgf_callback on_done) {
    state *s = bench->state;
    uint32_t sizes[ATTRS];
    for (int i = 0; i < ATTRS; i++)
        sizes[i] = (uint32_t)strtoul(source->attrs[i].value, NULL, 10);
    for (uint32_t i = 0; i <= MOST_TOKENS; i++)
        s->ids[i] = (int32_t)(lab_hash(i) % sizes[VOCAB]);
    s->on_checked = on_done;
    const wgf_trainer_config *config =
        WGF_TRAINER(.architecture = WGF_TRAINER_GPT2, .vocab_size = sizes[VOCAB], .context_length = sizes[CONTEXT],
                    .layers = sizes[LAYERS], .heads = sizes[HEADS], .width = 64 * sizes[HEADS], .batch = sizes[BATCH],
                    .clip = 1);
    WGF_TRY(wgf_trainer_create(bench->context, config, on_ready, bench, &s->trainer));
    const wgf_trainer_info *info = wgf_trainer_describe(s->trainer);
    bench->result.work = work_of(info->config);
    wgf_text_printf(&s->explanation, "%sMemory: weights, gradients and moments %.1f MiB, activations %.1f MiB\n",
                    info->explanation, info->state_bytes * 0x1p-20, info->activation_bytes * 0x1p-20);
    wgf_status status = lab_gpt2_init(&s->model, info)
                            ? wgf_trainer_write(s->trainer, s->model.weights, s->model.weight_count)
                            : wgf_context_set_error(bench->context, WGF_OUT_OF_MEMORY, "the host is out of memory");
    if (status == WGF_OK) return WGF_OK;
    wgf_trainer_release(s->trainer); // or it would go on to the check
    s->trainer = NULL;
    return status;
}

static void describe(const lab_model_bench *bench, const char **variants, const char **explanation) {
    const state *s = bench->state;
    *variants = wgf_trainer_describe(s->trainer)->variants;
    *explanation = wgf_text_string(&s->explanation);
}

static void release(lab_model_bench *bench) {
    state *s = bench->state;
    wgf_trainer_release(s->trainer);
    wgf_text_free(&s->explanation);
    wgf_arena_free(&s->model.arena);
}

const lab_model_kind lab_train_kind = {"train", cases, sizeof(state), start, check, run, describe, release};
