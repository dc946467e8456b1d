// What a model holds for each position: the cache of keys and values, and the rotary angles.
#include "base/array.h"
#include "models/causal.h"

#include <math.h>
#include <stdlib.h>

// A bias that is rotated with the keys, as Qwen2's is, reaches hundreds in some channels. Three bits of mantissa would
// lose all that tells one such key from another, under any scale; so those keys stay as wide as the activations.
uint32_t wgf_causal_key_dtype(const wgf_decoder_config *config) {
    return wgf_is_llama(config) && config->with_qkv_bias ? config->dtype : config->cache_dtype;
}

static uint64_t token_bytes(const wgf_decoder_config *config, uint32_t dtype) {
    return (uint64_t)config->kv_heads * config->head_dim * (dtype == WGF_E4M3FN ? 1 : wgf_float_bytes(dtype));
}

uint64_t wgf_causal_key_bytes(const wgf_decoder_config *config) {
    return token_bytes(config, wgf_causal_key_dtype(config));
}

uint64_t wgf_causal_value_bytes(const wgf_decoder_config *config) {
    return token_bytes(config, config->cache_dtype);
}

wgf_status wgf_causal_make_cache(wgf_causal *model, wgf_error *error) {
    const wgf_decoder_config *config = &model->config;
    uint64_t key_bytes = config->cache_tokens * wgf_causal_key_bytes(config);
    uint64_t value_bytes = config->cache_tokens * wgf_causal_value_bytes(config);
    for (wgf_causal_layer *layer = model->layers; layer < model->layers + config->layers; layer++) {
        wgf_status status = wgf_buffer_create(model->context, key_bytes, &layer->keys);
        if (status == WGF_OK) status = wgf_buffer_create(model->context, value_bytes, &layer->values);
        if (status != WGF_OK) return wgf_fail(error, status, "the cache: %s", wgf_context_error(model->context));
    }
    return WGF_OK;
}

// In radians a position.
static double frequency(const wgf_decoder_config *config, uint32_t pair) {
    const double full_turn = 6.283185307179586;
    double own = pow(config->rope_base, -2.0 * pair / config->head_dim);
    double turns = own * config->rope_context / full_turn;
    if (turns <= config->rope_low_turns || !config->rope_context) return own / config->rope_factor;
    if (turns >= config->rope_high_turns) return own;
    double kept = (turns - config->rope_low_turns) / (config->rope_high_turns - config->rope_low_turns);
    return own * (kept + (1 - kept) / config->rope_factor);
}

static wgf_status make_table(const wgf_causal *model, double (*function)(double), wgf_buffer **table,
                             wgf_error *error) {
    uint32_t pairs = model->config.head_dim / 2;
    uint64_t count = (uint64_t)pairs * model->config.context_length, bytes = count * sizeof(float);
    float *values = wgf_allocate(count, sizeof *values);
    if (!values) return wgf_fail_memory(error);
    for (uint32_t pair = 0; pair < pairs; pair++) {
        double step = frequency(&model->config, pair);
        for (uint32_t position = 0; position < model->config.context_length; position++)
            values[(size_t)position * pairs + pair] = (float)function(position * step);
    }
    wgf_status status = wgf_buffer_create(model->context, bytes, table);
    if (status == WGF_OK) status = wgf_write(model->context, wgf_whole(*table), values, bytes);
    free(values);
    return wgf_relay(model->context, status, error);
}

wgf_status wgf_causal_make_angles(wgf_causal *model, wgf_error *error) {
    if (model->config.without_rope) return WGF_OK;
    WGF_TRY(make_table(model, cos, &model->cos, error));
    return make_table(model, sin, &model->sin, error);
}
