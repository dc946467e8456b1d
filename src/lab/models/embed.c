// The encoder's bench cases, on all-MiniLM-L6-v2's shape.
#include "lab/models/bench.h"

#include "lab/data.h"
#include "lab/models/random_models.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 384, MOST_TEXTS = 256, LONGEST_TEXT = 256 };

// Euclidean, between embeddings of length 1. Rounding to f16 gives about 0.001.
static const double tolerance = 0.005;

static const wgf_encoder_config minilm = {
    .size = sizeof minilm,
    .vocab_size = 30522,
    .max_positions = 512,
    .layers = 6,
    .heads = 12,
    .width = WIDTH,
    .inner_width = 1536,
    .activation = WGF_ACTIVATION_GELU,
    .epsilon = 1e-12F,
    .normalize = 1,
    .dtype = WGF_F16,
};

#define TEXTS(count) .op = "embed", .attrs = &(const lab_attr){"texts", #count}, .attr_count = 1

static const lab_case cases[] = {
    {.name = "embed_batch", .suite = "headline", .preset = "model", TEXTS(256)},
    {.name = "embed_one", .suite = "headline", .preset = "model", TEXTS(1)},
    {0},
};

typedef struct state {
    lab_random_model model;
    wgf_encoder *encoder;
    uint32_t texts, starts[MOST_TEXTS + 1];
    int32_t ids[MOST_TEXTS * LONGEST_TEXT];
    float embeddings[MOST_TEXTS][WIDTH];
} state;

static wgf_status run(lab_model_bench *bench, wgf_callback on_done) {
    state *s = bench->state;
    return wgf_encoder_run(s->encoder, s->ids, s->starts, s->texts, s->embeddings[0], on_done, bench);
}

// The reference takes a second or so for a text, so it checks the first and the last; the rest must have length 1.
static wgf_status check(lab_model_bench *bench, wgf_error *error) {
    const state *s = bench->state;
    for (uint32_t text = 0; text < s->texts; text++) {
        bool in_full = text == 0 || text == s->texts - 1;
        const uint32_t *span = s->starts + text;
        double want[WIDTH] = {0};
        if (in_full && !lab_bert_embed(&s->model, &minilm, s->ids + span[0], span[1] - span[0], want))
            return wgf_fail_memory(error);
        double distance = 0;
        for (int i = 0; i < WIDTH; i++)
            distance = hypot(distance, s->embeddings[text][i] - want[i]);
        if (!(fabs(distance - (in_full ? 0 : 1)) <= tolerance)) {
            return wgf_fail(error, WGF_FAILED, "the embedding of text %u has %s %g", (unsigned)text,
                            in_full ? "a distance from the reference of" : "length", distance);
        }
    }
    return WGF_OK;
}

static void make_texts(state *s, lab_work *work) {
    double weights = 4.0 * WIDTH * WIDTH + 2.0 * WIDTH * minilm.inner_width; // of a layer
    for (uint32_t text = 0; text < s->texts; text++) {
        uint32_t length = 16 + 97 * text % 241;
        s->starts[text + 1] = s->starts[text] + length;
        work->flops += (2 * weights + 4.0 * length * WIDTH) * length * minilm.layers;
    }
    for (uint32_t i = 0; i < s->starts[s->texts]; i++)
        s->ids[i] = (int32_t)(lab_hash(i) % minilm.vocab_size);
}

static wgf_status start(lab_model_bench *bench, const lab_case *source, wgf_callback on_done) {
    state *s = bench->state;
    if (!lab_bert_init(&s->model, &minilm))
        return wgf_context_set_error(bench->context, WGF_OUT_OF_MEMORY, "the host is out of memory");
    s->texts = (uint32_t)strtoul(source->attrs->value, NULL, 10);
    make_texts(s, &bench->result.work);
    WGF_TRY(wgf_encoder_create(bench->context, &minilm, s->model.weights, s->model.weight_count, &s->encoder));
    return run(bench, on_done);
}

static void describe(const lab_model_bench *bench, const char **variants, const char **explanation) {
    const wgf_encoder_info *info = wgf_encoder_describe(((const state *)bench->state)->encoder);
    *variants = info->variants;
    *explanation = info->explanation;
}

static void release(lab_model_bench *bench) {
    state *s = bench->state;
    wgf_encoder_release(s->encoder);
    wgf_arena_free(&s->model.arena);
}

const lab_model_kind lab_embed_kind = {"embed", cases, sizeof(state), start, check, run, describe, release};
