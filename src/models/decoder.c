// Setting a decoder up for its device, and taking it down.
#include "models/decoder.h"

#include "base/sized.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <stdlib.h>

// Each pass holds GROWTH times the tokens of the one before, so all of them take little more memory than the last.
enum { LEAST_CHUNK = 16, MOST_TOKENS = 1 << 16, GROWTH = 4, MOST_CACHE_TOKENS = 1 << 28 };

// Attention takes a second dispatch to share out many keys, so short sequences have passes of their own.
enum { FEW_KEYS = 256 };

static uint64_t device_bytes(const wgf_decoder *decoder) {
    return wgf_context_stats(decoder->model.context)->buffer_bytes;
}

// A discrete GPU needs thousands of tokens to be busy. Others get steps short enough to leave a desktop responsive,
// and to keep the other replies flowing.
static uint32_t usual_batch_tokens(uint32_t adapter_kind) {
    switch (adapter_kind) {
    case WGF_ADAPTER_DISCRETE: return 2048;
    case WGF_ADAPTER_SOFTWARE: return 64;
    default: return 256;
    }
}

// WebGPU does not tell the size of a cache, and where it is too small, reading ahead reads everything twice.
static uint32_t usual_prefetch_bytes(const wgf_adapter *adapter) {
    bool is_hopper = adapter->vendor_id == 0x10DE && adapter->device_id >> 8 == 0x23;
    return is_hopper ? 8 << 20 : 0;
}

// Passes of `least` tokens and more, up to `most`.
static void add_passes(wgf_decoder *decoder, wgf_pass_kind kind, uint32_t least, uint32_t most, uint32_t sequences,
                       uint32_t keys) {
    for (uint32_t size = least, tokens = 0; tokens < most; size *= GROWTH) {
        tokens = (uint32_t)wgf_min(size, most);
        decoder->passes[decoder->pass_count++] =
            (wgf_causal_pass){.kind = kind,
                              .max_tokens = tokens,
                              .max_sequences = (uint32_t)wgf_min(sequences, tokens),
                              .max_keys = keys};
    }
}

static wgf_status fit_device(wgf_decoder *decoder, const wgf_caps *caps, wgf_error *error) {
    wgf_decoder_config *config = &decoder->model.config;
    if (!config->cache_dtype) config->cache_dtype = config->dtype;
    uint64_t bindable = wgf_min(wgf_min(caps->max_binding_bytes, caps->max_buffer_bytes), INT32_MAX);
    decoder->model.binding_bytes = bindable;
    decoder->model.bindings = caps->max_storage_buffers;
    uint64_t room =
        wgf_round_down(wgf_min(bindable / wgf_causal_key_bytes(config), MOST_CACHE_TOKENS), WGF_PAGE_TOKENS);
    if (room < config->context_length) {
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "context_length is %" PRIu32 ", but this device binds a layer's keys for only %" PRIu64
                        " tokens",
                        config->context_length, room);
    }
    uint64_t wanted = wgf_round_up(wgf_max(config->cache_tokens, config->context_length), WGF_PAGE_TOKENS);
    config->cache_tokens = (uint32_t)wgf_min(wanted, room);

    uint64_t tokens = config->batch_tokens ? config->batch_tokens : usual_batch_tokens(caps->kind);
    tokens = wgf_min(wgf_min(tokens, config->cache_tokens), MOST_TOKENS);
    config->batch_tokens = (uint32_t)wgf_max(wgf_min(tokens, bindable / wgf_causal_widest_row(config)), 1);
    uint64_t logit_rows = wgf_max(bindable / (sizeof(float) * config->vocab_size), 1);
    uint32_t results = (uint32_t)wgf_min(wgf_min(config->batch_tokens, logit_rows), WGF_MOST_RESULTS);
    config->max_sequences = (uint32_t)wgf_min(config->max_sequences, results);

    uint32_t sequences = config->max_sequences, keys = config->context_length;
    if (keys > FEW_KEYS)
        add_passes(decoder, WGF_PASS_DECODE, 1, (uint32_t)wgf_min(sequences, WGF_FEW_SEQUENCES), sequences, FEW_KEYS);
    add_passes(decoder, WGF_PASS_DECODE, 1, sequences, sequences, keys);
    add_passes(decoder, WGF_PASS_MIXED, LEAST_CHUNK, config->batch_tokens, sequences, keys);
    add_passes(decoder, WGF_PASS_SCORE, results, results, 1, keys);
    return WGF_OK;
}

wgf_status wgf_decoder_visit(const wgf_decoder_config *given, const wgf_caps *caps, wgf_pass_visitor visitor,
                             wgf_error *error) {
    wgf_decoder decoder = {.model.config = *given};
    wgf_decoder_config *config = &decoder.model.config;
    WGF_TRY(wgf_causal_check_config(config, error));
    if (!config->dtype) config->dtype = WGF_F16;
    WGF_TRY(fit_device(&decoder, caps, error));
    for (uint32_t i = 0; i < decoder.pass_count; i++)
        WGF_TRY(wgf_causal_visit(&decoder.model, &decoder.passes[i], visitor, error));
    return WGF_OK;
}

static wgf_status load(wgf_causal *model, const wgf_weight *weights, size_t count, wgf_error *error) {
    bool free_choice = model->config.dtype == 0;
    if (free_choice) model->config.dtype = WGF_F16;
    wgf_status status = wgf_causal_load(model, weights, count, error);
    if (status != WGF_UNSUPPORTED || !free_choice) return status;
    wgf_causal_unload(model);
    model->config.dtype = WGF_F32;
    wgf_error second;
    return wgf_causal_load(model, weights, count, &second) == WGF_OK ? WGF_OK : status;
}

static wgf_status make_cache(wgf_decoder *decoder, wgf_error *error) {
    uint32_t pages = decoder->model.config.cache_tokens / WGF_PAGE_TOKENS;
    decoder->free_pages = calloc(pages, sizeof *decoder->free_pages);
    if (!decoder->free_pages) return wgf_fail_memory(error);
    while (decoder->free_page_count < pages) {
        decoder->free_pages[decoder->free_page_count] = (int32_t)decoder->free_page_count;
        decoder->free_page_count++;
    }
    return wgf_causal_make_cache(&decoder->model, error);
}

static wgf_status set_up(wgf_decoder *decoder, const wgf_decoder_config *given, const wgf_weight *weights, size_t count,
                         wgf_error *error) {
    wgf_causal *model = &decoder->model;
    wgf_decoder_config *config = &model->config;
    wgf_context *context = model->context;
    const wgf_device_info *device = wgf_context_info(context);
    if (!device) return wgf_fail(error, WGF_PENDING, "the context is not ready");
    if (!weights) return wgf_fail(error, WGF_INVALID, "weights is NULL");
    WGF_TRY(wgf_read_sized(config, sizeof *config, given, "config", error));
    WGF_TRY(wgf_causal_check_config(config, error));

    uint64_t at_first = device_bytes(decoder);
    WGF_TRY(load(model, weights, count, error));
    uint64_t with_weights = device_bytes(decoder);
    WGF_TRY(fit_device(decoder, device->caps, error));
    if (!config->prefetch_bytes) config->prefetch_bytes = usual_prefetch_bytes(device->adapter);
    WGF_TRY(make_cache(decoder, error));
    uint64_t with_cache = device_bytes(decoder);
    WGF_TRY(wgf_causal_make_angles(model, error));
    WGF_TRY(wgf_relay(context, wgf_buffer_create(context, sizeof decoder->steps->results, &model->results), error));
    decoder->info = (wgf_decoder_info){.variants = "",
                                       .explanation = "",
                                       .dtype = config->dtype,
                                       .context_length = config->context_length,
                                       .cache_tokens = config->cache_tokens,
                                       .max_sequences = config->max_sequences,
                                       .batch_tokens = config->batch_tokens,
                                       .weight_bytes = with_weights - at_first,
                                       .cache_bytes = with_cache - with_weights,
                                       .scratch_bytes = device_bytes(decoder) - with_cache};
    return model->quantizing ? wgf_relay(context, wgf_steps_quantize(decoder), error) : WGF_OK;
}

wgf_status wgf_decoder_create(wgf_context *context, const wgf_decoder_config *config, const wgf_weight *weights,
                              size_t weight_count, wgf_decoder **decoder) {
    if (decoder) *decoder = NULL;
    if (!context) return WGF_INVALID;
    if (!decoder) return wgf_context_set_error(context, WGF_INVALID, "decoder: the pointer for the result is NULL");
    wgf_error error;
    wgf_decoder *made = calloc(1, sizeof *made);
    if (made) {
        made->model.context = context;
        made->references = 1;
        made->queue_end = &made->queue;
    }
    if ((made ? set_up(made, config, weights, weight_count, &error) : wgf_fail_memory(&error)) != WGF_OK) {
        wgf_decoder_release(made);
        return wgf_report(context, "decoder", &error);
    }
    *decoder = made;
    return WGF_OK;
}

const wgf_decoder_info *wgf_decoder_describe(const wgf_decoder *decoder) {
    return decoder ? &decoder->info : NULL;
}

void wgf_decoder_unreference(wgf_decoder *decoder) {
    if (--decoder->references > 0) return;
    wgf_plan_log_free(&decoder->log);
    free(decoder->free_pages);
    free(decoder);
}

void wgf_decoder_release(wgf_decoder *decoder) {
    if (!decoder || decoder->released) return;
    decoder->released = true;
    wgf_requests_end_all(decoder, WGF_CANCELLED, "the decoder was released");
    for (uint32_t i = 0; i < decoder->pass_count; i++)
        wgf_causal_release_pass(&decoder->model, &decoder->passes[i]);
    wgf_causal_unload(&decoder->model);
    wgf_decoder_unreference(decoder);
}
