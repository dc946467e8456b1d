// --perplexity: how well the model predicts a text, which is cut into windows of the context's length.
#include "base/sizes.h"
#include "formats/encoding.h"
#include "generate.h"
#include "lab/stage.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TEXT_BYTES = 256 << 20 };

static wgf_status tokenize(cli_generation *job, const wgf_text *text, wgf_ids *ids, wgf_error *error) {
    size_t valid = wgf_utf8_valid_length(wgf_text_string(text), text->length);
    if (valid < text->length) return wgf_fail(error, WGF_INVALID, "byte %zu is not UTF-8", valid + 1);
    bool truncated = false;
    WGF_TRY(wgf_tokenizer_encode(job->model.tokenizer, wgf_text_string(text), text->length, UINT32_MAX, ids, &truncated,
                                 error));
    if (job->max_tokens > 0) ids->count = wgf_min(ids->count, job->max_tokens);
    if (ids->count >= 2) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "a perplexity needs 2 tokens, but the text gives %zu", ids->count);
}

wgf_status cli_read_scored_text(cli_generation *job, wgf_ids *ids, wgf_error *error) {
    wgf_text text = {0};
    wgf_status status = wgf_file_read_text(job->scored_file, MAX_TEXT_BYTES, &text, error);
    if (status == WGF_OK) status = wgf_blame(job->scored_file, tokenize(job, &text, ids, error), error);
    wgf_text_free(&text);
    return status;
}

static void on_done(wgf_status status, const char *message, void *user) {
    wgf_error *outcome = user;
    if (status != WGF_OK && outcome->status == WGF_OK) wgf_error_set(outcome, status, "%s", message);
}

static wgf_status score(cli_generation *job, wgf_request *window, wgf_error *error) {
    *error = (wgf_error){0};
    window->on_done = on_done;
    window->user = error;
    wgf_status status = wgf_decoder_add(job->decoder, window, NULL);
    if (status == WGF_OK) status = wgf_wait(job->context);
    return error->status == WGF_OK ? lab_context_status(job->context, status, error) : error->status;
}

wgf_status cli_write_perplexity(cli_generation *job, const wgf_ids *ids, wgf_error *error) {
    size_t context = job->model.config.context_length;
    float *log_probabilities = calloc(context, sizeof *log_probabilities);
    wgf_status status = log_probabilities ? WGF_OK : wgf_fail_memory(error);
    double total = 0;
    size_t scored = 0;
    for (size_t start = 0; start + 1 < ids->count && status == WGF_OK; start += context) {
        uint32_t length = (uint32_t)wgf_min(context, ids->count - start);
        status = score(
            job,
            WGF_REQUEST(.prompt = ids->items + start, .prompt_length = length, .log_probabilities = log_probabilities),
            error);
        for (uint32_t i = 0; i + 1 < length; i++, scored++)
            total -= log_probabilities[i];
    }
    free(log_probabilities);
    WGF_TRY(status);
    double loss = total / (double)scored;
    if (!isfinite(exp(loss)))
        return wgf_fail(error, WGF_FAILED, "the loss is %g, which has no finite perplexity", loss);
    if (job->json) {
        printf("{\"tokens\": %zu, \"scored\": %zu, \"loss\": %.9g, \"perplexity\": %.9g}\n", ids->count, scored, loss,
               exp(loss));
    } else {
        printf("perplexity %.4f (loss %.5f) on %zu of %zu tokens\n", exp(loss), loss, scored, ids->count);
    }
    return WGF_OK;
}
