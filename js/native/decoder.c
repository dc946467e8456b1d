// What js/src/models/decoder.ts and reply.ts need beside the functions of models.h. A reply gathers its tokens here and
// JavaScript fetches them, so that no code of the user's runs inside wgf_poll.
#include "base/array.h"
#include "draft.h"

#include <stdlib.h>

// ---- The model

WEB_EXPORT wgf_status web_decoder_configure(web_draft *draft) {
    wgf_error error;
    wgf_status status = wgf_decoder_configure(&draft->decoder, draft->settings, draft->setting_count, error.message,
                                              sizeof error.message);
    return web_draft_applied(draft, status, &error);
}

WEB_EXPORT uint32_t web_decoder_vocab_size(const web_draft *draft) {
    return draft->decoder.vocab_size;
}

WEB_EXPORT uint32_t web_decoder_positions(const web_draft *draft) {
    return draft->decoder.max_positions;
}

// `bits` is 8 or 4 to quantize the weights, or else 0.
WEB_EXPORT wgf_status web_decoder_create(web_draft *draft, uint32_t dtype, uint32_t bits, uint32_t context_length,
                                         wgf_decoder **decoder) {
    draft->decoder.dtype = dtype;
    if (bits) draft->decoder.weight_format = bits == 8 ? WGF_BLOCKS_Q8_0 : WGF_BLOCKS_Q4_0;
    draft->decoder.context_length = context_length;
    return wgf_decoder_create(draft->context, &draft->decoder, draft->weights, draft->weight_count, decoder);
}

WEB_EXPORT uint32_t web_decoder_context_length(const wgf_decoder *decoder) {
    return wgf_decoder_describe(decoder)->context_length;
}

// ---- Replies

typedef struct web_reply {
    uint64_t ticket;
    int32_t *ids;
    size_t count, capacity;
    uint32_t ending;
    bool is_running, is_released, lacks_memory;
    wgf_error outcome;
} web_reply;

// A request that is still running keeps the reply until it ends.
WEB_EXPORT void web_reply_release(web_reply *reply) {
    reply->is_released = true;
    if (reply->is_running) return;
    free(reply->ids);
    free(reply);
}

static void on_token(int32_t id, uint32_t ending, void *user) {
    web_reply *reply = user;
    reply->lacks_memory |= !WGF_RESERVE(reply->ids, reply->capacity, reply->count + 1);
    if (!reply->lacks_memory) reply->ids[reply->count++] = id;
    reply->ending = ending;
}

static void on_done(wgf_status status, const char *message, void *user) {
    web_reply *reply = user;
    wgf_error_set(&reply->outcome, status, "%s", message);
    if (reply->lacks_memory) (void)wgf_fail_memory(&reply->outcome);
    reply->is_running = false;
    if (reply->is_released) web_reply_release(reply);
}

// NULL if out of memory.
WEB_EXPORT web_reply *web_reply_create(void) {
    return calloc(1, sizeof(web_reply));
}

WEB_EXPORT wgf_status web_reply_start(web_reply *reply, wgf_decoder *decoder, const int32_t *prompt,
                                      uint32_t prompt_length, const int32_t *stop_ids, uint32_t stop_count,
                                      uint32_t max_tokens, float temperature, uint32_t top_k, float top_p,
                                      uint64_t seed) {
    const wgf_request *request =
        WGF_REQUEST(.prompt = prompt, .prompt_length = prompt_length, .stop_ids = stop_ids, .stop_count = stop_count,
                    .max_tokens = max_tokens, .temperature = temperature, .top_k = top_k, .top_p = top_p, .seed = seed,
                    .on_token = on_token, .on_done = on_done, .user = reply);
    WGF_TRY(wgf_decoder_add(decoder, request, &reply->ticket));
    reply->is_running = true;
    return WGF_OK;
}

WEB_EXPORT void web_reply_cancel(const web_reply *reply, wgf_decoder *decoder) {
    wgf_decoder_cancel(decoder, reply->ticket);
}

// -1 past the last so far.
WEB_EXPORT int32_t web_reply_token(const web_reply *reply, size_t index) {
    return index < reply->count ? reply->ids[index] : -1;
}

WEB_EXPORT bool web_reply_is_running(const web_reply *reply) {
    return reply->is_running;
}

WEB_EXPORT uint32_t web_reply_ending(const web_reply *reply) {
    return reply->ending;
}

WEB_EXPORT wgf_status web_reply_outcome(const web_reply *reply, wgf_context *context) {
    const wgf_error *outcome = &reply->outcome;
    return outcome->status == WGF_OK ? WGF_OK : wgf_context_set_error(context, outcome->status, outcome->message);
}
