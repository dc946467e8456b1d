#include "lab/encoder/bench.h"

#include "lab/encoder/random_bert.h"
#include "lab/stage.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

#define TEXTS(count) .op = LAB_ENCODER_OP, .attrs = &(const lab_attr){"texts", #count}, .attr_count = 1

const lab_case lab_encoder_cases[] = {
    {.name = "embed_batch", .suite = "headline", .preset = "model", TEXTS(256)},
    {.name = "embed_one", .suite = "headline", .preset = "model", TEXTS(1)},
    {0},
};

struct lab_encoder_bench {
    wgf_context *context;
    lab_result result;
    char variant[32]; // matmul's, where most of the work is; the explanation gives all
    lab_bert model;
    wgf_encoder *encoder;
    lab_timer timer;

    uint32_t repeats_left; // of the timer's batch, which ends with this callback
    wgf_callback on_repeated;
    void *user;

    uint32_t texts, starts[MOST_TEXTS + 1];
    int32_t ids[MOST_TEXTS * LONGEST_TEXT];
    float embeddings[MOST_TEXTS][WIDTH];
};

bool lab_is_encoder_case(const lab_case *source) {
    return strcmp(source->op, LAB_ENCODER_OP) == 0;
}

static void settle(lab_encoder_bench *bench, wgf_status status, const char *message) {
    if (status == WGF_OK) return;
    bench->result.outcome = status == WGF_UNSUPPORTED ? LAB_SKIPPED : LAB_FAILED;
    wgf_error_set(&bench->result.why, status, "%s", message);
}

static wgf_status embed(lab_encoder_bench *bench, wgf_callback on_done) {
    return wgf_encoder_run(bench->encoder, bench->ids, bench->starts, bench->texts, bench->embeddings[0], on_done,
                           bench);
}

// ---- Timing

static void on_repeat(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_encoder_bench *bench = user;
    if (status == WGF_OK && --bench->repeats_left > 0) {
        status = embed(bench, on_repeat);
        if (status == WGF_OK) return;
        message = wgf_context_error(bench->context);
    }
    bench->on_repeated(status, message, bench->user);
}

static wgf_status start_repeats(void *work, uint32_t repeats, double *seconds, wgf_callback on_done, void *user) {
    lab_encoder_bench *bench = work;
    *seconds = 0;
    bench->repeats_left = repeats;
    bench->on_repeated = on_done;
    bench->user = user;
    return embed(bench, on_repeat);
}

static void on_timed(wgf_status status, const char *message, void *user) {
    lab_encoder_bench *bench = user;
    settle(bench, status, message);
    bench->result.timing = bench->timer.timing;
}

// ---- Checking

// The reference takes a second or so for a text, so it checks the first and the last; the rest must have length 1.
static wgf_status check(const lab_encoder_bench *bench, wgf_error *error) {
    for (uint32_t text = 0; text < bench->texts; text++) {
        bool in_full = text == 0 || text == bench->texts - 1;
        const uint32_t *start = bench->starts + text;
        double want[WIDTH] = {0};
        if (in_full && !lab_bert_embed(&bench->model, bench->ids + start[0], start[1] - start[0], want))
            return wgf_fail_memory(error);
        double distance = 0;
        for (int i = 0; i < WIDTH; i++)
            distance = hypot(distance, bench->embeddings[text][i] - want[i]);
        if (!(fabs(distance - (in_full ? 0 : 1)) <= tolerance)) {
            return wgf_fail(error, WGF_FAILED, "the embedding of text %u has %s %g", (unsigned)text,
                            in_full ? "a distance from the reference of" : "length", distance);
        }
    }
    return WGF_OK;
}

static void on_first_run(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_encoder_bench *bench = user;
    const wgf_encoder_info *ran = wgf_encoder_describe(bench->encoder);
    const char *matmul = strstr(ran->variants, "matmul ");
    if (matmul && sscanf(matmul, "matmul %31[^,]", bench->variant) == 1) bench->result.choice.variant = bench->variant;
    bench->result.explanation = ran->explanation;
    settle(bench, status, message);
    if (status != WGF_OK) return;
    wgf_error error = {0};
    status = check(bench, &error);
    if (status == WGF_OK) {
        lab_workload workload = {.start = start_repeats, .work = bench, .runs = 1};
        status = lab_timer_start(&bench->timer, bench->context, workload, on_timed, bench);
        status = lab_context_status(bench->context, status, &error);
    }
    settle(bench, status, error.message);
}

// ---- Preparing

static void make_texts(lab_encoder_bench *bench) {
    double weights = 4.0 * WIDTH * WIDTH + 2.0 * WIDTH * minilm.inner_width; // of a layer
    for (uint32_t text = 0; text < bench->texts; text++) {
        uint32_t length = 16 + 97 * text % 241;
        bench->starts[text + 1] = bench->starts[text] + length;
        bench->result.work.flops += (2 * weights + 4.0 * length * WIDTH) * length * minilm.layers;
    }
    for (uint32_t i = 0; i < bench->starts[bench->texts]; i++)
        bench->ids[i] = (int32_t)(lab_hash(i) % minilm.vocab_size);
}

lab_encoder_bench *lab_encoder_bench_start(wgf_context *context, const lab_case *source) {
    lab_encoder_bench *bench = calloc(1, sizeof *bench);
    if (!bench || !lab_bert_init(&bench->model, &minilm)) {
        lab_encoder_bench_release(bench);
        return NULL;
    }
    bench->context = context;
    bench->result = (lab_result){.name = source->name, .op = source->op};
    bench->texts = (uint32_t)strtoul(source->attrs->value, NULL, 10);
    make_texts(bench);
    wgf_status status =
        wgf_encoder_create(context, &minilm, bench->model.weights, bench->model.weight_count, &bench->encoder);
    if (status == WGF_OK) status = embed(bench, on_first_run);
    settle(bench, status, wgf_context_error(context));
    return bench;
}

lab_result *lab_encoder_bench_result(lab_encoder_bench *bench) {
    return &bench->result;
}

void lab_encoder_bench_release(lab_encoder_bench *bench) {
    if (!bench) return;
    wgf_encoder_release(bench->encoder);
    wgf_arena_free(&bench->model.arena);
    free(bench);
}
