// The encoder: cuts a run into batches, and takes each through the smallest pass that holds it. A run advances by
// callbacks: record and compile (the first time), submit, read back, and on to the next batch.
#include "base/sized.h"
#include "base/sizes.h"
#include "models/bert.h"
#include "models/settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// Each pass holds GROWTH times the tokens of the one before, so all of them take little more memory than the last.
enum { LEAST_TOKENS = 16, MOST_TOKENS = 1 << 20, GROWTH = 4, MAX_PASSES = 9 };

// Attention and pooling launch work for each text that a pass has room for, so that room is kept in proportion.
enum { TOKENS_PER_TEXT = 8, MOST_TEXTS = 512 };

typedef struct run {
    const int32_t *ids;
    const uint32_t *starts; // of the texts still to do, as are the next two
    float *embeddings;
    uint32_t count;
    uint32_t batch; // texts in flight
    wgf_bert_pass *pass;
    wgf_callback on_done;
    void *user;
} run;

struct wgf_encoder {
    wgf_bert model;
    wgf_bert_pass passes[MAX_PASSES];
    uint32_t pass_count;
    wgf_plan_log log;
    wgf_encoder_info info;
    run run;
    wgf_error outcome; // WGF_PENDING during a run
    bool released;     // during a run: the callback that is due frees the encoder
};

// ---- Set-up

// A discrete GPU needs tens of thousands of tokens to be busy. Others get batches short enough to leave a desktop
// responsive, and to show results as they come.
static uint64_t activation_budget(uint32_t adapter_kind) {
    switch (adapter_kind) {
    case WGF_ADAPTER_DISCRETE: return 336 << 20; // 65536 tokens of all-MiniLM-L6-v2 in f16
    case WGF_ADAPTER_SOFTWARE: return 2 << 20;
    default: return 32 << 20;
    }
}

static void size_passes(wgf_encoder *encoder, const wgf_caps *caps) {
    const wgf_encoder_config *config = &encoder->model.config;
    uint64_t element = wgf_float_bytes(config->dtype);
    uint64_t affordable = activation_budget(caps->kind) / (wgf_bert_all_rows(config) * element);
    uint64_t bindable =
        wgf_min(caps->max_binding_bytes, caps->max_buffer_bytes) / (wgf_bert_widest_row(config) * element);
    uint64_t wanted = wgf_max(config->batch_tokens > 0 ? config->batch_tokens : affordable, config->max_positions);
    uint32_t most = (uint32_t)wgf_min(wgf_min(wanted, bindable), MOST_TOKENS);
    wgf_bert_pass *pass = NULL;
    for (uint32_t tokens = LEAST_TOKENS; !pass || pass->max_tokens < most; tokens *= GROWTH) {
        pass = &encoder->passes[encoder->pass_count++];
        pass->max_tokens = (uint32_t)wgf_min(tokens, most);
        pass->max_texts = (uint32_t)wgf_min(wgf_ceil_div(pass->max_tokens, TOKENS_PER_TEXT), MOST_TEXTS);
        // A brief pass shares no pipeline with the others, and a software adapter is slow to compile.
        pass->is_brief = tokens == LEAST_TOKENS && (caps->kind != WGF_ADAPTER_SOFTWARE || most <= LEAST_TOKENS);
    }
    encoder->info = (wgf_encoder_info){.variants = "",
                                       .explanation = "",
                                       .dtype = config->dtype,
                                       .max_length = (uint32_t)wgf_min(config->max_positions, most),
                                       .batch_tokens = most,
                                       .batch_texts = pass->max_texts};
}

static wgf_status set_up(wgf_encoder *encoder, const wgf_encoder_config *given, const wgf_weight *weights, size_t count,
                         wgf_error *error) {
    wgf_bert *model = &encoder->model;
    const wgf_device_info *device = wgf_context_info(model->context);
    if (!device) return wgf_fail(error, WGF_PENDING, "the context is not ready");
    if (!weights) return wgf_fail(error, WGF_INVALID, "weights is NULL");
    WGF_TRY(wgf_read_sized(&model->config, sizeof model->config, given, "config", error));
    WGF_TRY(wgf_bert_check_config(&model->config, error));
    bool free_choice = model->config.dtype == 0;
    if (free_choice) model->config.dtype = WGF_F16;
    wgf_status status = wgf_bert_load(model, weights, count, error);
    if (status == WGF_UNSUPPORTED && free_choice) {
        wgf_bert_unload(model);
        model->config.dtype = WGF_F32;
        status = wgf_bert_load(model, weights, count, error);
    }
    if (status == WGF_OK) size_passes(encoder, device->caps);
    return status;
}

wgf_status wgf_encoder_create(wgf_context *context, const wgf_encoder_config *config, const wgf_weight *weights,
                              size_t weight_count, wgf_encoder **encoder) {
    if (encoder) *encoder = NULL;
    if (!context) return WGF_INVALID;
    if (!encoder) return wgf_context_set_error(context, WGF_INVALID, "encoder: the pointer for the result is NULL");
    wgf_error error;
    wgf_encoder *made = calloc(1, sizeof *made);
    if (made) made->model.context = context;
    wgf_status status = made ? set_up(made, config, weights, weight_count, &error) : wgf_fail_memory(&error);
    if (status != WGF_OK) {
        wgf_encoder_release(made);
        return wgf_report(context, "encoder", &error);
    }
    *encoder = made;
    return WGF_OK;
}

wgf_status wgf_encoder_visit(const wgf_encoder_config *config, const wgf_caps *caps, wgf_pass_visitor visitor,
                             wgf_error *error) {
    wgf_encoder encoder = {.model.config = *config};
    WGF_TRY(wgf_bert_check_config(config, error));
    if (!config->dtype) encoder.model.config.dtype = WGF_F16;
    size_passes(&encoder, caps);
    for (uint32_t i = 0; i < encoder.pass_count; i++)
        WGF_TRY(wgf_bert_visit(&encoder.model, &encoder.passes[i], i + 1 == encoder.pass_count, visitor, error));
    return WGF_OK;
}

const wgf_encoder_info *wgf_encoder_describe(const wgf_encoder *encoder) {
    return encoder ? &encoder->info : NULL;
}

// ---- Runs

static wgf_status start_batch(wgf_encoder *encoder, wgf_error *error);

// The callback may release the encoder or start another run, so it comes last, and is given copies.
static void end_run(wgf_encoder *encoder, wgf_error outcome) {
    run ended = encoder->run;
    encoder->outcome = outcome;
    if (encoder->released) free(encoder);
    if (ended.on_done) ended.on_done(outcome.status, outcome.message, ended.user);
}

// Goes on with `next` after a step in the background, and ends the run if either failed or no text is left.
static void resume(wgf_encoder *encoder, wgf_status status, const char *message,
                   wgf_status (*next)(wgf_encoder *, wgf_error *)) {
    wgf_error error = {0};
    if (encoder->released || status == WGF_CANCELLED) {
        wgf_error_set(&error, WGF_CANCELLED, "the encoder or its context was released during the run");
    } else if (status != WGF_OK) {
        wgf_error_set(&error, status, "%s", message);
        wgf_bert_release_pass(&encoder->model, encoder->run.pass); // it may be half made; a later run records it anew
    } else if (next(encoder, &error) == WGF_OK && encoder->run.count > 0) {
        return;
    }
    end_run(encoder, error);
}

static wgf_status accept_batch(wgf_encoder *encoder, wgf_error *error) {
    run *texts = &encoder->run;
    size_t values = (size_t)texts->batch * encoder->model.config.width;
    int finite = 1;
    for (size_t i = 0; i < values; i++)
        finite &= fabsf(texts->embeddings[i]) < INFINITY;
    if (!finite) {
        return wgf_fail(error, WGF_FAILED, "an embedding is not finite, since an activation overflowed %s",
                        encoder->info.dtype == WGF_F16 ? "f16; use dtype f32" : "f32");
    }
    texts->count -= texts->batch;
    if (texts->count == 0) return WGF_OK;
    texts->starts += texts->batch;
    texts->embeddings += values;
    return start_batch(encoder, error);
}

static void on_read(wgf_status status, const char *message, void *encoder) {
    resume(encoder, status, message, accept_batch);
}

static wgf_status read_batch(wgf_encoder *encoder, wgf_error *error) {
    run *texts = &encoder->run;
    wgf_context *context = encoder->model.context;
    uint64_t bytes = sizeof(float) * texts->batch * encoder->model.config.width;
    wgf_view output = wgf_view_at(texts->pass->output, 0);
    return wgf_relay(context, wgf_read(context, output, texts->embeddings, bytes, on_read, encoder), error);
}

static wgf_status submit_batch(wgf_encoder *encoder, wgf_error *error) {
    const run *texts = &encoder->run;
    WGF_TRY(wgf_bert_submit(&encoder->model, texts->pass, texts->ids, texts->starts, texts->batch, error));
    return read_batch(encoder, error);
}

static void on_compiled(wgf_status status, const char *message, void *encoder) {
    resume(encoder, status, message, submit_batch);
}

static wgf_status prepare_pass(wgf_encoder *encoder, wgf_bert_pass *pass, wgf_error *error) {
    wgf_status status = wgf_bert_record(&encoder->model, pass, &encoder->log, error);
    encoder->info.variants = wgf_text_string(&encoder->log.variants);
    encoder->info.explanation = wgf_text_string(&encoder->log.explanation);
    if (status == WGF_OK)
        status = wgf_relay(encoder->model.context, wgf_list_finish(pass->list, on_compiled, encoder), error);
    if (status != WGF_OK) wgf_bert_release_pass(&encoder->model, pass);
    return status;
}

static wgf_status start_batch(wgf_encoder *encoder, wgf_error *error) {
    run *texts = &encoder->run;
    texts->pass = encoder->passes;
    if (texts->count == 0) return read_batch(encoder, error); // of no bytes: the callback must still come from wgf_poll
    texts->batch = (uint32_t)wgf_min(texts->count, encoder->info.batch_texts);
    while (texts->starts[texts->batch] - texts->starts[0] > encoder->info.batch_tokens)
        texts->batch--;
    uint32_t tokens = texts->starts[texts->batch] - texts->starts[0];
    while (texts->pass->max_tokens < tokens || texts->pass->max_texts < texts->batch)
        texts->pass++;
    return texts->pass->list ? submit_batch(encoder, error) : prepare_pass(encoder, texts->pass, error);
}

static wgf_status check_texts(const wgf_encoder *encoder, const run *texts, wgf_error *error) {
    if (texts->count == 0) return WGF_OK;
    const uint32_t *starts = texts->starts;
    if (!starts || !texts->embeddings)
        return wgf_fail(error, WGF_INVALID, "%s is NULL", starts ? "embeddings" : "starts");
    for (uint32_t text = 0; text < texts->count; text++) {
        if (starts[text + 1] < starts[text] || starts[text + 1] - starts[text] > encoder->info.max_length) {
            return wgf_fail(error, WGF_INVALID,
                            "text %" PRIu32 " has %" PRId64 " tokens by its starts; it may have 0 to %" PRIu32, text,
                            (int64_t)starts[text + 1] - starts[text], encoder->info.max_length);
        }
    }
    return wgf_check_ids("ids", texts->ids, starts[0], starts[texts->count], encoder->model.config.vocab_size, error);
}

wgf_status wgf_encoder_run(wgf_encoder *encoder, const int32_t *ids, const uint32_t *starts, uint32_t count,
                           float *embeddings, wgf_callback on_done, void *user) {
    if (!encoder) return WGF_INVALID;
    if (encoder->outcome.status == WGF_PENDING) return wgf_encoder_outcome(encoder);
    encoder->run =
        (run){.ids = ids, .starts = starts, .embeddings = embeddings, .count = count, .on_done = on_done, .user = user};
    if (check_texts(encoder, &encoder->run, &encoder->outcome) != WGF_OK ||
        start_batch(encoder, &encoder->outcome) != WGF_OK)
        return wgf_encoder_outcome(encoder);
    wgf_error_set(&encoder->outcome, WGF_PENDING, "a run is under way");
    return WGF_OK;
}

wgf_status wgf_encoder_outcome(wgf_encoder *encoder) {
    if (!encoder) return WGF_INVALID;
    return encoder->outcome.status == WGF_OK ? WGF_OK
                                             : wgf_report(encoder->model.context, "encoder", &encoder->outcome);
}

void wgf_encoder_release(wgf_encoder *encoder) {
    if (!encoder) return;
    for (uint32_t i = 0; i < encoder->pass_count; i++)
        wgf_bert_release_pass(&encoder->model, &encoder->passes[i]);
    wgf_bert_unload(&encoder->model);
    wgf_plan_log_free(&encoder->log);
    // A pass that was compiling has ended the run by now. A read has yet to.
    encoder->released = true;
    if (encoder->outcome.status != WGF_PENDING) free(encoder);
}
