// The queue of requests, and the pages of the cache. A request takes all the pages that it may need when it starts, so
// one that runs can always finish; and the cache holds a whole context, so the oldest that waits can start in the end.
#include "models/decoder.h"

#include "base/sized.h"
#include "base/sizes.h"
#include "models/settings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static uint32_t pages_needed(const wgf_sequence *sequence) {
    return wgf_pages_for(sequence->limit - 1);
}

static wgf_status check_request(const wgf_decoder_config *config, const wgf_request *request, wgf_error *error) {
    if (request->prompt_length == 0) return wgf_fail(error, WGF_INVALID, "the prompt has no tokens");
    if (request->prompt_length > config->context_length) {
        return wgf_fail(error, WGF_INVALID, "the prompt has %" PRIu32 " tokens, but the context holds %" PRIu32,
                        request->prompt_length, config->context_length);
    }
    if (!(request->temperature >= 0 && isfinite(request->temperature)))
        return wgf_fail(error, WGF_INVALID, "temperature is %g; it must be finite, and at least 0",
                        request->temperature);
    if (!(request->top_p >= 0 && request->top_p <= 1))
        return wgf_fail(error, WGF_INVALID, "top_p is %g; it must be from 0 to 1", request->top_p);
    WGF_TRY(wgf_check_range("reserved", request->reserved, 0, 0, error));
    if (!request->stop_ids && request->stop_count > 0) return wgf_fail(error, WGF_INVALID, "stop_ids is NULL");
    return wgf_check_ids("prompt", request->prompt, 0, request->prompt_length, config->vocab_size, error);
}

// A prompt that fills the context still gets one token, which needs no room.
static uint32_t limit_of(const wgf_decoder_config *config, const wgf_request *request) {
    if (request->log_probabilities) return request->prompt_length;
    uint64_t room = wgf_max(config->context_length - request->prompt_length, 1);
    return request->prompt_length + (uint32_t)(request->max_tokens ? wgf_min(request->max_tokens, room) : room);
}

static wgf_status enqueue(wgf_decoder *decoder, const wgf_request *given, wgf_error *error) {
    const wgf_decoder_config *config = &decoder->model.config;
    if (decoder->released) return wgf_fail(error, WGF_CANCELLED, "it is being released");
    wgf_request request;
    WGF_TRY(wgf_read_sized(&request, sizeof request, given, "request", error));
    WGF_TRY(check_request(config, &request, error));
    WGF_TRY(wgf_relay(decoder->model.context, wgf_steps_wake(decoder), error));
    if (request.top_p == 0) request.top_p = 1;
    if (request.top_k >= config->vocab_size) request.top_k = 0;

    uint32_t limit = limit_of(config, &request);
    size_t words = (size_t)request.prompt_length + request.stop_count + wgf_pages_for(limit);
    wgf_sequence *added = malloc(sizeof *added + words * sizeof(int32_t));
    if (!added) return wgf_fail_memory(error);
    int32_t *stop_ids = added->memory + request.prompt_length;
    *added = (wgf_sequence){.ticket = ++decoder->tickets,
                            .request = request,
                            .limit = limit,
                            .known = request.prompt_length,
                            .pages = stop_ids + request.stop_count};
    added->request.prompt = memcpy(added->memory, request.prompt, request.prompt_length * sizeof(int32_t));
    if (request.stop_count > 0)
        added->request.stop_ids = memcpy(stop_ids, request.stop_ids, request.stop_count * sizeof(int32_t));
    *decoder->queue_end = added;
    decoder->queue_end = &added->next;
    decoder->info.unfinished++;
    decoder->must_sweep |= limit == 1;
    return WGF_OK;
}

wgf_status wgf_decoder_add(wgf_decoder *decoder, const wgf_request *request, uint64_t *ticket) {
    if (ticket) *ticket = 0;
    if (!decoder) return WGF_INVALID;
    wgf_error error;
    if (enqueue(decoder, request, &error) != WGF_OK) return wgf_report(decoder->model.context, "decoder", &error);
    if (ticket) *ticket = decoder->tickets;
    return WGF_OK;
}

void wgf_decoder_cancel(wgf_decoder *decoder, uint64_t ticket) {
    wgf_sequence *sequence = decoder ? decoder->queue : NULL;
    while (sequence && sequence->ticket < ticket)
        sequence = sequence->next;
    if (sequence && sequence->ticket == ticket) sequence->cancelled = decoder->must_sweep = true;
}

// A step under way may still write to its pages, but does so before any step of their next owner.
void wgf_requests_end(wgf_decoder *decoder, wgf_sequence *sequence, wgf_status status, const char *message) {
    wgf_sequence **link = &decoder->queue;
    while (*link != sequence)
        link = &(*link)->next;
    *link = sequence->next;
    if (!*link) decoder->queue_end = link;
    decoder->info.unfinished--;
    for (uint32_t i = 0; sequence->running && i < pages_needed(sequence); i++)
        decoder->free_pages[decoder->free_page_count++] = sequence->pages[i];
    for (wgf_step *step = decoder->steps; step < decoder->steps + WGF_STEPS_AT_ONCE; step++) {
        for (uint32_t row = 0; row < step->count; row++)
            if (step->sequences[row] == sequence) step->sequences[row] = NULL;
    }
    wgf_request request = sequence->request;
    free(sequence);
    if (request.on_done) request.on_done(status, message, request.user);
}

void wgf_requests_end_all(wgf_decoder *decoder, wgf_status status, const char *message) {
    for (uint64_t last = decoder->tickets; decoder->queue && decoder->queue->ticket <= last;)
        wgf_requests_end(decoder, decoder->queue, status, message);
}

// Ends those that are cancelled, and texts of one token, in which there is nothing to score.
static void sweep(wgf_decoder *decoder) {
    while (decoder->must_sweep) {
        wgf_sequence *sequence = decoder->queue;
        while (sequence && !sequence->cancelled && sequence->limit > 1)
            sequence = sequence->next;
        decoder->must_sweep = sequence != NULL;
        if (!sequence) return;
        bool cancelled = sequence->cancelled;
        wgf_requests_end(decoder, sequence, cancelled ? WGF_CANCELLED : WGF_OK,
                         cancelled ? "the request was cancelled" : "");
    }
}

void wgf_requests_update(wgf_decoder *decoder) {
    sweep(decoder);
    wgf_sequence *sequence = decoder->queue;
    for (uint32_t place = 0; sequence && place < decoder->info.max_sequences; place++, sequence = sequence->next) {
        if (sequence->running) continue;
        uint32_t pages = pages_needed(sequence);
        if (pages > decoder->free_page_count) return;
        decoder->free_page_count -= pages;
        memcpy(sequence->pages, decoder->free_pages + decoder->free_page_count, pages * sizeof(int32_t));
        sequence->running = true;
    }
}
