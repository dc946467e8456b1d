// The decoder's loop, which advances by callbacks: gather a batch, record and compile its pass (the first time), submit
// it, read its results, and hand out the tokens. The ids that a step draws stay on the GPU for the next, so while the
// batch stays the same, that one is submitted before they are read.
#include "models/decoder.h"

#include "base/clock.h"
#include "base/scramble.h"
#include "base/sizes.h"

#include <math.h>
#include <wgflash/ops/sample.h>

static void resume(wgf_decoder *decoder, wgf_status status, const char *message);

// Takes the status of a call that was given one of our callbacks.
static wgf_status await(wgf_decoder *decoder, wgf_status status) {
    if (status == WGF_OK) decoder->references++;
    return status;
}

static wgf_step *step_numbered(wgf_decoder *decoder, uint64_t number) {
    return &decoder->steps[number % WGF_STEPS_AT_ONCE];
}

// ---- Gathering a batch

static void add_row(wgf_step *step, wgf_sequence *sequence, uint32_t most_tokens) {
    const wgf_request *request = &sequence->request;
    wgf_causal_row row = {.pages = sequence->pages,
                          .first = sequence->fed,
                          .count = 1,
                          .temperature = request->temperature,
                          .top_p = request->top_p,
                          .top_k = request->top_k};
    uint32_t prompt_end = (uint32_t)wgf_min(request->prompt_length, sequence->limit - 1);
    if (row.first < prompt_end) {
        row.ids = request->prompt + row.first;
        row.count = (uint32_t)wgf_min(prompt_end - row.first, most_tokens - step->tokens);
        step->has_prompt = true;
    } else if (row.first < sequence->known) {
        row.ids = &sequence->latest;
    }
    uint32_t draw = row.first + row.count - request->prompt_length;
    row.random = (float)(wgf_scramble(wgf_scramble(request->seed) + draw) >> 40) * 0x1p-24F;
    step->sequences[step->count] = sequence;
    step->rows[step->count++] = row;
    step->tokens += row.count;
}

// Prompts are taken in order, so the sequences that decode come first, and a long prompt never holds them up.
static void gather_rows(wgf_decoder *decoder, wgf_step *step, bool scores) {
    uint32_t most_tokens = scores ? decoder->passes[decoder->pass_count - 1].max_tokens : decoder->info.batch_tokens;
    step->count = step->tokens = 0;
    step->has_prompt = false;
    for (wgf_sequence *next = decoder->queue; next && next->running && step->tokens < most_tokens; next = next->next) {
        if ((next->request.log_probabilities != NULL) != scores || next->fed == next->limit - 1) continue;
        add_row(step, next, most_tokens);
        if (scores) break;
    }
    step->kind = scores ? WGF_PASS_SCORE : step->tokens == step->count ? WGF_PASS_DECODE : WGF_PASS_MIXED;
}

// Whether the host has all the ids, or else the step before draws all of them, in these same rows.
static bool has_ids(const wgf_step *step, const wgf_step *before) {
    uint32_t on_host = 0;
    uint32_t in_place = 0;
    for (uint32_t i = 0; i < step->count; i++) {
        on_host += step->rows[i].ids != NULL;
        in_place += !step->rows[i].ids && i < before->count && before->sequences[i] == step->sequences[i];
    }
    return on_host == step->count || in_place == step->count;
}

// Scoring and generating take turns. False if there is nothing to do until a step ends.
static bool gather_step(wgf_decoder *decoder, wgf_step *step) {
    gather_rows(decoder, step, !decoder->scored_last);
    if (step->count == 0) gather_rows(decoder, step, decoder->scored_last);
    return step->count > 0 && has_ids(step, step_numbered(decoder, decoder->submitted + WGF_STEPS_AT_ONCE - 1));
}

// ---- Taking in results

static wgf_ending ending_of(const wgf_sequence *sequence) {
    const wgf_request *request = &sequence->request;
    for (uint32_t i = 0; i < request->stop_count; i++)
        if (request->stop_ids[i] == sequence->latest) return WGF_ENDING_STOP_ID;
    if (sequence->known - request->prompt_length == request->max_tokens) return WGF_ENDING_MAX_TOKENS;
    return sequence->known == sequence->limit ? WGF_ENDING_CONTEXT : WGF_ENDING_NONE;
}

static void end_overflowed(wgf_decoder *decoder, wgf_sequence *sequence) {
    wgf_requests_end(decoder, sequence, WGF_FAILED,
                     decoder->info.dtype == WGF_F16
                         ? "the logits are not finite, since an activation overflowed f16; use dtype f32"
                         : "the logits are not finite, since an activation overflowed f32");
}

static void accept_token(wgf_decoder *decoder, const wgf_step *step, uint32_t row) {
    wgf_sequence *sequence = step->sequences[row];
    if (step->rows[row].first + step->rows[row].count < sequence->request.prompt_length) return;
    if (step->results[WGF_RESULT_CHOICE][row].whole == WGF_NO_TOKEN) {
        end_overflowed(decoder, sequence);
        return;
    }
    sequence->latest = step->results[WGF_RESULT_CHOICE][row].whole;
    sequence->known++;
    decoder->info.decode_tokens += !step->has_prompt;
    wgf_ending ending = ending_of(sequence);
    if (sequence->request.on_token) sequence->request.on_token(sequence->latest, ending, sequence->request.user);
    if (ending && step->sequences[row] && !sequence->cancelled) wgf_requests_end(decoder, sequence, WGF_OK, "");
}

static void accept_scores(wgf_decoder *decoder, const wgf_step *step) {
    wgf_sequence *sequence = step->sequences[0];
    float *scores = sequence->request.log_probabilities + step->rows->first;
    for (uint32_t i = 0; i < step->tokens; i++) {
        scores[i] = step->results[WGF_RESULT_CHOICE][i].real - step->results[WGF_RESULT_TOP_LOGIT][i].real +
                    logf(step->results[WGF_RESULT_TOP_PROBABILITY][i].real);
        if (!isfinite(scores[i])) {
            end_overflowed(decoder, sequence);
            return;
        }
    }
    if (step->rows->first + step->tokens == sequence->limit - 1) wgf_requests_end(decoder, sequence, WGF_OK, "");
}

// A step whose requests have all ended is left out: the last one's user may have waited since for more to ask.
static void time_step(wgf_decoder *decoder, const wgf_step *step) {
    wgf_decoder_info *info = &decoder->info;
    double since = fmax(step->started, decoder->accepted_at);
    decoder->accepted_at = wgf_now();
    bool is_wanted = false;
    for (uint32_t row = 0; row < step->count; row++)
        is_wanted |= step->sequences[row] != NULL;
    if (!is_wanted) return;
    *(step->has_prompt ? &info->prefill_seconds : &info->decode_seconds) += decoder->accepted_at - since;
    if (step->has_prompt) info->prefill_tokens += step->tokens;
}

static void accept_step(wgf_decoder *decoder, const wgf_step *step) {
    time_step(decoder, step);
    for (uint32_t row = 0; row < step->count; row++) {
        if (!step->sequences[row] || step->sequences[row]->cancelled) continue;
        if (step->kind == WGF_PASS_SCORE) {
            accept_scores(decoder, step);
        } else {
            accept_token(decoder, step, row);
        }
    }
}

// ---- Submitting

static void on_read(wgf_status status, const char *message, void *user) {
    wgf_step *step = user;
    step->arrived = true;
    resume(step->decoder, status, message);
}

static wgf_status submit_step(wgf_decoder *decoder, wgf_step *step, wgf_causal_pass *pass, wgf_error *error) {
    const wgf_causal *model = &decoder->model;
    step->decoder = decoder;
    step->arrived = false;
    step->started = wgf_now();
    WGF_TRY(wgf_causal_submit(model, pass, step->rows, step->count, error));
    wgf_status status =
        wgf_read(model->context, wgf_whole(model->results), step->results, sizeof step->results, on_read, step);
    WGF_TRY(wgf_relay(model->context, await(decoder, status), error));
    for (uint32_t i = 0; i < step->count; i++)
        step->sequences[i]->fed += step->rows[i].count;
    decoder->scored_last = step->kind == WGF_PASS_SCORE;
    decoder->submitted++;
    return WGF_OK;
}

static void on_compiled(wgf_status status, const char *message, void *user) {
    wgf_decoder *decoder = user;
    if (status != WGF_OK && !decoder->released) {
        decoder->info.scratch_bytes -= decoder->compiling->bytes;
        wgf_causal_release_pass(&decoder->model, decoder->compiling); // a later request records it anew
    }
    decoder->compiling = NULL;
    resume(decoder, status, message);
}

static wgf_status prepare_pass(wgf_decoder *decoder, wgf_causal_pass *pass, wgf_error *error) {
    wgf_context *context = decoder->model.context;
    uint64_t bytes_before = wgf_context_stats(context)->buffer_bytes;
    wgf_status status = wgf_causal_record(&decoder->model, pass, &decoder->log, error);
    decoder->info.variants = wgf_text_string(&decoder->log.variants);
    decoder->info.explanation = wgf_text_string(&decoder->log.explanation);
    if (status == WGF_OK)
        status = wgf_relay(context, await(decoder, wgf_list_finish(pass->list, on_compiled, decoder)), error);
    if (status != WGF_OK) {
        wgf_causal_release_pass(&decoder->model, pass);
        return status;
    }
    pass->bytes = wgf_context_stats(context)->buffer_bytes - bytes_before;
    decoder->info.scratch_bytes += pass->bytes;
    decoder->compiling = pass;
    return WGF_OK;
}

static wgf_causal_pass *smallest_pass(wgf_decoder *decoder, const wgf_step *step, uint32_t keys) {
    wgf_causal_pass *pass = decoder->passes;
    while (pass->kind != step->kind || pass->max_tokens < step->tokens || pass->max_keys < keys)
        pass++;
    return pass;
}

// The pass for this step; or first the one that its sequences will grow into, so that no reply stops for a compile.
static wgf_causal_pass *next_pass(wgf_decoder *decoder, const wgf_step *step) {
    uint32_t keys = 0, final_keys = 0;
    for (uint32_t i = 0; i < step->count; i++) {
        keys = (uint32_t)wgf_max(keys, step->rows[i].first + step->rows[i].count);
        final_keys = (uint32_t)wgf_max(final_keys, step->sequences[i]->limit - 1);
    }
    wgf_causal_pass *final = smallest_pass(decoder, step, final_keys);
    return final->list ? smallest_pass(decoder, step, keys) : final;
}

static wgf_status submit_steps(wgf_decoder *decoder, wgf_error *error) {
    if (decoder->broken.status != WGF_OK) return (*error = decoder->broken).status;
    while (!decoder->model.quantizing && !decoder->compiling &&
           decoder->submitted - decoder->accepted < WGF_STEPS_AT_ONCE) {
        wgf_step *step = step_numbered(decoder, decoder->submitted);
        if (!gather_step(decoder, step)) break;
        wgf_causal_pass *pass = next_pass(decoder, step);
        // Recording takes long, and would hold back the results of a step under way, and count as its time.
        if (!pass->list && decoder->accepted < decoder->submitted) break;
        WGF_TRY(pass->list ? submit_step(decoder, step, pass, error) : prepare_pass(decoder, pass, error));
    }
    return WGF_OK;
}

// Every callback ends here. A failure in the background ends all requests, since any of them may depend on that work.
static void resume(wgf_decoder *decoder, wgf_status status, const char *message) {
    if (status != WGF_OK) wgf_requests_end_all(decoder, status, message);
    while (decoder->accepted < decoder->submitted && step_numbered(decoder, decoder->accepted)->arrived)
        accept_step(decoder, step_numbered(decoder, decoder->accepted++));
    wgf_requests_update(decoder);
    wgf_error error;
    if (decoder->queue && submit_steps(decoder, &error) != WGF_OK)
        wgf_requests_end_all(decoder, error.status, error.message);
    wgf_decoder_unreference(decoder);
}

// ---- Starting

static void on_woken(wgf_status status, const char *message, void *user) {
    wgf_decoder *decoder = user;
    decoder->waking = false;
    resume(decoder, status, message);
}

// A read of no bytes only calls back. By then the requests that were added together are all there to share a step.
wgf_status wgf_steps_wake(wgf_decoder *decoder) {
    if (decoder->waking) return WGF_OK;
    WGF_TRY(await(decoder, wgf_read(decoder->model.context, (wgf_view){0}, NULL, 0, on_woken, decoder)));
    decoder->waking = true;
    return WGF_OK;
}

static void on_quantizer_compiled(wgf_status status, const char *message, void *user) {
    wgf_decoder *decoder = user;
    wgf_causal *model = &decoder->model;
    if (!decoder->released) {
        wgf_error_set(&decoder->broken, status, "%s", message);
        if (status == WGF_OK) wgf_relay(model->context, wgf_list_submit(model->quantizing), &decoder->broken);
        wgf_list_release(model->quantizing);
        model->quantizing = NULL;
    }
    resume(decoder, WGF_OK, "");
}

wgf_status wgf_steps_quantize(wgf_decoder *decoder) {
    return await(decoder, wgf_list_finish(decoder->model.quantizing, on_quantizer_compiled, decoder));
}
