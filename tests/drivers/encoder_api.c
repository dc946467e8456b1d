// encoder_api MODEL: checks the promises of models.h that `wgflash embed` does not reach. Prints those that fail.
#include "formats/sentence_model.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 32, TEXTS = 30, MOST_TOKENS = 300, BATCH_TOKENS = 64 };

static int failures;

static void expect(bool holds, const char *what, int line) {
    if (!holds) printf("line %d: %s\n", line, what);
    failures += !holds;
}

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define REFUSED(call, status, words) EXPECT((call) == (status) && strstr(wgf_context_error(context), words))

typedef struct ending {
    int calls;
    wgf_status status;
} ending;

static void on_done(wgf_status status, const char *message, void *user) {
    ending *seen = user;
    *seen = (ending){seen->calls + 1, status};
    EXPECT((status == WGF_OK) == (*message == '\0'));
}

static void run_to_end(wgf_context *context, wgf_encoder *encoder, const int32_t *ids, const uint32_t *starts,
                       uint32_t count, float *embeddings) {
    ending seen = {0};
    EXPECT(wgf_encoder_run(encoder, ids, starts, count, embeddings, on_done, &seen) == WGF_OK);
    EXPECT(seen.calls == 0 && wgf_encoder_outcome(encoder) == WGF_PENDING);
    EXPECT(wgf_encoder_run(encoder, ids, starts, count, embeddings, on_done, &seen) == WGF_PENDING);
    EXPECT(wgf_wait(context) == WGF_OK && wgf_encoder_outcome(encoder) == WGF_OK);
    EXPECT(seen.calls == 1 && seen.status == WGF_OK);
}

// A run of several batches gives each text what it gets alone, and zeros to an empty one; a replay makes nothing.
static void check_runs(wgf_context *context, wgf_encoder *encoder) {
    int32_t ids[MOST_TOKENS];
    uint32_t starts[TEXTS + 1] = {3};
    float together[TEXTS][WIDTH];
    for (int i = 0; i < MOST_TOKENS; i++)
        ids[i] = i * 7 % 50;
    for (uint32_t text = 0; text < TEXTS; text++)
        starts[text + 1] = starts[text] + text * 5 % 19;
    EXPECT(wgf_encoder_describe(encoder)->batch_tokens == BATCH_TOKENS && starts[TEXTS] > 4 * BATCH_TOKENS);
    run_to_end(context, encoder, ids, starts, TEXTS, together[0]);
    for (int text = 0; text < TEXTS; text++) {
        float alone[WIDTH];
        run_to_end(context, encoder, ids, starts + text, 1, alone);
        float square = 0;
        for (int i = 0; i < WIDTH; i++) {
            EXPECT(fabsf(alone[i] - together[text][i]) < 1e-5F);
            square += alone[i] * alone[i];
        }
        EXPECT(fabsf(square - (starts[text + 1] > starts[text] ? 1.0F : 0.0F)) < 1e-5F);
    }
    wgf_stats before = *wgf_context_stats(context);
    run_to_end(context, encoder, ids, starts, TEXTS, together[0]);
    const wgf_stats *after = wgf_context_stats(context);
    EXPECT(after->pipelines_made == before.pipelines_made && after->bind_groups_made == before.bind_groups_made);
    EXPECT(after->buffers_made == before.buffers_made);
    run_to_end(context, encoder, NULL, NULL, 0, NULL);
}

static void check_bad_runs(wgf_context *context, wgf_encoder *encoder) {
    int32_t ids[] = {1, -1, 1000};
    float out[WIDTH];
    REFUSED(wgf_encoder_run(encoder, ids, (uint32_t[]){0, 2}, 1, out, NULL, NULL), WGF_INVALID, "ids[1] is -1");
    REFUSED(wgf_encoder_run(encoder, ids, (uint32_t[]){2, 3}, 1, out, NULL, NULL), WGF_INVALID, "ids[2] is 1000");
    REFUSED(wgf_encoder_run(encoder, ids, (uint32_t[]){1, 0}, 1, out, NULL, NULL), WGF_INVALID, "has -1 tokens");
    REFUSED(wgf_encoder_run(encoder, ids, (uint32_t[]){0, 65}, 1, out, NULL, NULL), WGF_INVALID, "has 65 tokens");
    REFUSED(wgf_encoder_run(encoder, NULL, (uint32_t[]){0, 1}, 1, out, NULL, NULL), WGF_INVALID, "ids is NULL");
    REFUSED(wgf_encoder_run(encoder, ids, NULL, 1, out, NULL, NULL), WGF_INVALID, "starts is NULL");
}

static void check_release_during_run(wgf_context *context, wgf_encoder *encoder) {
    int32_t ids[] = {1};
    uint32_t starts[] = {0, 1};
    float out[WIDTH];
    ending seen = {0};
    EXPECT(wgf_encoder_run(encoder, ids, starts, 1, out, on_done, &seen) == WGF_OK);
    wgf_encoder_release(encoder);
    wgf_wait(context);
    EXPECT(seen.calls == 1 && seen.status == WGF_CANCELLED);
}

static void check_encoder(wgf_context *context, wgf_encoder_config config, const wgf_model_weights *weights) {
    wgf_encoder *encoder = NULL;
    REFUSED(wgf_encoder_create(context, NULL, weights->items, weights->count, &encoder), WGF_INVALID, "NULL");
    REFUSED(wgf_encoder_create(context, WGF_ENCODER(.width = 8), weights->items, 1, &encoder), WGF_INVALID,
            "vocab_size is 0");
    REFUSED(wgf_encoder_create(context, &config, weights->items, 0, &encoder), WGF_INVALID, "is missing");
    EXPECT(!encoder && wgf_context_stats(context)->buffers == 0);

    config.dtype = WGF_F32;
    config.batch_tokens = BATCH_TOKENS;
    for (int warm = 0; warm < 2; warm++) {
        EXPECT(config.width == WIDTH &&
               wgf_encoder_create(context, &config, weights->items, weights->count, &encoder) == WGF_OK);
        if (!encoder) return;
        check_bad_runs(context, encoder);
        if (warm) check_runs(context, encoder);
        check_release_during_run(context, encoder);
    }
    EXPECT(wgf_context_stats(context)->bind_groups == 0);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    wgf_error error;
    wgf_sentence_model model;
    wgf_model_weights weights = {0};
    wgf_context *context = NULL;
    EXPECT(wgf_sentence_model_open(argv[1], &model, &error) == WGF_OK &&
           wgf_model_weights_open(&model.files, "", &weights, &error) == WGF_OK);
    EXPECT(wgf_context_open(NULL, NULL, NULL, &context) == WGF_OK && wgf_wait(context) == WGF_OK);
    if (failures == 0) check_encoder(context, model.config, &weights);
    wgf_context_release(context);
    wgf_model_weights_close(&weights);
    wgf_sentence_model_close(&model);
    return failures > 0;
}
