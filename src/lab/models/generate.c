// The decoder's bench cases, on SmolLM2-135M's shape. A case with a reply is timed by the step.
#include "lab/models/bench.h"

#include "base/sizes.h"
#include "base/text.h"
#include "lab/data.h"
#include "lab/models/random_models.h"

#include <stdlib.h>

enum { LONGEST_PROMPT = 32000, CHECKED_TOKENS = 4 };

// In a logit, of which those of a token have a deviation of 1. Rounding to f16 moves one by about 0.005.
static const double tolerance = 0.03;

static const wgf_decoder_config smollm2 = {
    .size = sizeof smollm2,
    .vocab_size = 49152,
    .max_positions = 32768,
    .layers = 30,
    .heads = 9,
    .kv_heads = 3,
    .head_dim = 64,
    .width = 576,
    .inner_width = 1536,
    .activation = WGF_ACTIVATION_SILU,
    .epsilon = 1e-5F,
    .tied_head = 1,
    .rope_base = 100000,
    .dtype = WGF_F16,
};

enum { SEQUENCES, PROMPT, REPLY, LAYERS, CONTEXT, ATTRS };

// clang-format off
#define SIZES(sequences, prompt, reply, layers, context)                                                               \
    .op = "generate", .attr_count = ATTRS, .attrs = (const lab_attr[]){                                                \
        {"sequences", #sequences}, {"prompt", #prompt}, {"reply", #reply}, {"layers", #layers}, {"context", #context}}
// clang-format on

static const lab_case cases[] = {
    {.name = "generate_prefill", .suite = "headline", .preset = "model", SIZES(1, 2048, 1, 30, 8192)},
    {.name = "generate_decode", .suite = "headline", .preset = "model", SIZES(1, 1, 256, 30, 8192)},
    {.name = "generate_after_1k", .preset = "model", SIZES(1, 1024, 256, 30, 8192)},
    {.name = "generate_batch", .preset = "model", SIZES(16, 1, 256, 30, 8192)},
    {.name = "generate_3k", .preset = "scale", SIZES(1, 3200, 1, 30, 3200)},
    {.name = "generate_32k", .preset = "scale", SIZES(1, 32000, 1, 30, 32000)},
    {.name = "generate_one_layer", .preset = "smoke", SIZES(1, 1, 4, 1, 64)},
    {0},
};

typedef struct state {
    wgf_decoder_config config;
    uint32_t sizes[ATTRS];
    lab_random_model model;
    wgf_decoder *decoder;
    wgf_text explanation;
    int32_t prompt[LONGEST_PROMPT];

    uint32_t unfinished; // requests of a run, which ends with this callback
    wgf_error failure;
    wgf_callback on_done;

    // The text that the reference can afford: the last request of the first run, with the start of its reply.
    int32_t checked[2 * CHECKED_TOKENS];
    uint32_t checked_prompt, checked_length;
} state;

static void on_token(int32_t id, uint32_t ending, void *user) {
    (void)ending;
    state *s = ((lab_model_bench *)user)->state;
    s->checked[s->checked_length++] = id;
}

static void on_request_done(wgf_status status, const char *message, void *user) {
    state *s = ((lab_model_bench *)user)->state;
    if (status != WGF_OK) wgf_error_set(&s->failure, status, "%s", message);
    if (--s->unfinished == 0) s->on_done(s->failure.status, s->failure.message, user);
}

static wgf_status add(lab_model_bench *bench, uint32_t prompt_length, uint32_t reply, wgf_token_callback listener) {
    state *s = bench->state;
    const wgf_request *request =
        WGF_REQUEST(.prompt = listener ? s->checked : s->prompt + s->unfinished, .prompt_length = prompt_length,
                    .max_tokens = reply, .on_token = listener, .on_done = on_request_done, .user = bench);
    WGF_TRY(wgf_decoder_add(s->decoder, request, NULL));
    s->unfinished++;
    return WGF_OK;
}

static wgf_status run(lab_model_bench *bench, wgf_callback on_done) {
    state *s = bench->state;
    s->on_done = on_done;
    while (s->unfinished < s->sizes[SEQUENCES])
        WGF_TRY(add(bench, s->sizes[PROMPT], s->sizes[REPLY], NULL));
    return WGF_OK;
}

// The short text comes last in a batch as large as the case's, so that the list that is checked is the one timed.
static wgf_status run_for_check(lab_model_bench *bench, wgf_callback on_done) {
    state *s = bench->state;
    s->on_done = on_done;
    s->checked_prompt = s->checked_length = (uint32_t)wgf_min(s->sizes[PROMPT], CHECKED_TOKENS);
    for (uint32_t i = 0; i < s->checked_prompt; i++)
        s->checked[i] = s->prompt[LONGEST_PROMPT - 1 - i];
    while (s->unfinished + 1 < s->sizes[SEQUENCES])
        WGF_TRY(add(bench, s->sizes[PROMPT], CHECKED_TOKENS, NULL));
    if (s->sizes[PROMPT] > s->checked_prompt) WGF_TRY(add(bench, s->sizes[PROMPT] - s->checked_prompt, 1, NULL));
    return add(bench, s->checked_prompt, CHECKED_TOKENS, on_token);
}

static wgf_status check(lab_model_bench *bench, wgf_error *error) {
    const state *s = bench->state;
    double shortfalls[CHECKED_TOKENS];
    if (!lab_llama_shortfalls(&s->model, &s->config, s->checked, s->checked_prompt, s->checked_length, shortfalls))
        return wgf_fail_memory(error);
    for (int i = 0; i < CHECKED_TOKENS; i++) {
        if (shortfalls[i] <= tolerance) continue;
        return wgf_fail(error, WGF_FAILED, "token %d of the reply has a logit %g below the reference's greatest", i,
                        shortfalls[i]);
    }
    return WGF_OK;
}

// Of one step.
static lab_work work_of(const state *s) {
    const wgf_decoder_config *c = &s->config;
    double layers = 1.0 * c->layers * c->width * (2 * (c->heads + c->kv_heads) * c->head_dim + 3 * c->inner_width);
    double head = 1.0 * c->vocab_size * c->width;
    double keys = (s->sizes[PROMPT] + s->sizes[REPLY]) / 2.0; // that a token sees, on average
    double token = 2 * layers + 4 * keys * c->layers * c->heads * c->head_dim;
    return (lab_work){.flops = s->sizes[SEQUENCES] * (s->sizes[PROMPT] * token + 2 * head),
                      .bytes = 2 * (layers + head)};
}

static wgf_status start(lab_model_bench *bench, const lab_case *source, wgf_callback on_done) {
    state *s = bench->state;
    for (int i = 0; i < ATTRS; i++)
        s->sizes[i] = (uint32_t)strtoul(source->attrs[i].value, NULL, 10);
    s->config = smollm2;
    s->config.layers = s->sizes[LAYERS];
    s->config.context_length = s->sizes[CONTEXT];
    if (!lab_llama_init(&s->model, &s->config))
        return wgf_context_set_error(bench->context, WGF_OUT_OF_MEMORY, "the host is out of memory");
    for (uint32_t i = 0; i < LONGEST_PROMPT; i++)
        s->prompt[i] = (int32_t)(lab_hash(i) % smollm2.vocab_size);
    bench->parts = s->sizes[REPLY];
    bench->result.work = work_of(s);
    WGF_TRY(wgf_decoder_create(bench->context, &s->config, s->model.weights, s->model.weight_count, &s->decoder));
    return run_for_check(bench, on_done);
}

static void describe(const lab_model_bench *bench, const char **variants, const char **explanation) {
    state *s = bench->state;
    const wgf_decoder_info *info = wgf_decoder_describe(s->decoder);
    wgf_text_clear(&s->explanation);
    wgf_text_printf(&s->explanation, "%sMemory: weights %.1f MiB, cache %.1f MiB, scratch %.1f MiB\n",
                    info->explanation, info->weight_bytes * 0x1p-20, info->cache_bytes * 0x1p-20,
                    info->scratch_bytes * 0x1p-20);
    *variants = info->variants;
    *explanation = wgf_text_string(&s->explanation);
}

static void release(lab_model_bench *bench) {
    state *s = bench->state;
    wgf_decoder_release(s->decoder);
    wgf_text_free(&s->explanation);
    wgf_arena_free(&s->model.arena);
}

const lab_model_kind lab_generate_kind = {"generate", cases, sizeof(state), start, check, run, describe, release};
