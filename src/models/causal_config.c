// How the configs of transformers map onto a wgf_decoder_config.
#include "models/causal.h"

#include "base/array.h"
#include "base/sizes.h"
#include "models/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LLAMA, QWEN2, GPT2, NANOGPT, MODEL_TYPES };
enum { DEFAULT_CONTEXT = 8192, DEFAULT_SEQUENCES = 16, BLOCK = 32 };

static const double most_rope_base = 1e30, most_rope_factor = 1e9;

// transformers leaves out of a config what equals these defaults. GPT-2's inner width has none: it follows the width.
// nanogpt's settings have GPT-2's names.
static const struct size_field {
    const char *field, *setting, *gpt2_setting;
    size_t offset;
    uint32_t most, defaults[MODEL_TYPES];
} size_fields[] = {
#define FIELD(name, setting, gpt2_setting) #name, setting, gpt2_setting, offsetof(wgf_decoder_config, name)
    {FIELD(vocab_size, "vocab_size", "vocab_size"), WGF_MOST_WORDS, {32000, 151936, 50257, 2000}},
    {FIELD(max_positions, "max_position_embeddings", "n_positions"), 1 << 24, {2048, 32768, 1024, 128}},
    {FIELD(layers, "num_hidden_layers", "n_layer"), WGF_MOST_LAYERS, {32, 32, 12, 6}},
    {FIELD(heads, "num_attention_heads", "n_head"), WGF_MOST_HEADS, {32, 32, 12, 4}},
    {FIELD(width, "hidden_size", "n_embd"), WGF_MOST_WIDTH, {4096, 4096, 768, 256}},
    {FIELD(inner_width, "intermediate_size", "n_inner"), WGF_MOST_INNER_WIDTH, {11008, 22016, 0, 0}},
#undef FIELD
};

static uint32_t *size_in(wgf_decoder_config *config, const struct size_field *size) {
    return (uint32_t *)((char *)config + size->offset);
}

// ---- Checking a config

static wgf_status check_heads(wgf_decoder_config *config, wgf_error *error) {
    if (!config->kv_heads) config->kv_heads = config->heads;
    WGF_TRY(wgf_check_divides("kv_heads", config->kv_heads, "heads", config->heads, error));
    if (!config->head_dim) {
        WGF_TRY(wgf_check_heads("width", config->width, "heads", config->heads, error));
        config->head_dim = config->width / config->heads;
    }
    return wgf_check_range("head_dim", config->head_dim, 1, WGF_MOST_HEAD_DIM, error);
}

static wgf_status check_rope(wgf_decoder_config *config, wgf_error *error) {
    if (config->head_dim % 2 != 0)
        return wgf_fail(error, WGF_INVALID, "head_dim is %" PRIu32 ", but it is rotated in pairs", config->head_dim);
    if (config->rope_base == 0) config->rope_base = 10000;
    if (config->rope_factor == 0) config->rope_factor = 1;
    if (!(config->rope_base >= 1 && config->rope_factor >= 1)) {
        return wgf_fail(error, WGF_INVALID, "rope_base is %g and rope_factor %g; both must be at least 1",
                        config->rope_base, config->rope_factor);
    }
    if (config->rope_context && !(config->rope_low_turns >= 0 && config->rope_low_turns <= config->rope_high_turns)) {
        return wgf_fail(error, WGF_INVALID, "rope_low_turns is %g; it must be from 0 to rope_high_turns, %g",
                        config->rope_low_turns, config->rope_high_turns);
    }
    return WGF_OK;
}

static wgf_status check_formats(const wgf_decoder_config *config, wgf_error *error) {
    WGF_TRY(wgf_check_range("dtype", config->dtype, 0, WGF_F16, error));
    if (config->cache_dtype && config->cache_dtype != config->dtype && config->cache_dtype != WGF_E4M3FN) {
        return wgf_fail(error, WGF_INVALID, "cache_dtype is %" PRIu32 "; it must be 0, dtype or WGF_E4M3FN",
                        config->cache_dtype);
    }
    if (!config->weight_format) return WGF_OK;
    if (config->weight_format != WGF_BLOCKS_Q8_0 && config->weight_format != WGF_BLOCKS_Q4_0) {
        return wgf_fail(error, WGF_INVALID,
                        "weight_format is %" PRIu32 "; it must be 0, WGF_BLOCKS_Q8_0 or WGF_BLOCKS_Q4_0",
                        config->weight_format);
    }
    const char *block = "the length of a quantized block";
    WGF_TRY(wgf_check_divides(block, BLOCK, "width", config->width, error));
    WGF_TRY(wgf_check_divides(block, BLOCK, "inner_width", config->inner_width, error));
    return wgf_check_divides(block, BLOCK, "heads * head_dim", config->heads * config->head_dim, error);
}

wgf_status wgf_causal_check_config(wgf_decoder_config *config, wgf_error *error) {
    WGF_TRY(wgf_check_range("architecture", config->architecture, 0, WGF_ARCHITECTURE_NANOGPT_V2, error));
    for (const struct size_field *size = size_fields; size < size_fields + WGF_COUNT(size_fields); size++)
        WGF_TRY(wgf_check_range(size->field, *size_in(config, size), 1, size->most, error));
    WGF_TRY(wgf_check_range("activation", config->activation, 0, WGF_ACTIVATION_RELU_SQUARED, error));
    WGF_TRY(wgf_check_epsilon(config->epsilon, error));
    WGF_TRY(check_heads(config, error));
    WGF_TRY(check_formats(config, error));
    if (!config->context_length) config->context_length = (uint32_t)wgf_min(config->max_positions, DEFAULT_CONTEXT);
    if (!config->max_sequences) config->max_sequences = DEFAULT_SEQUENCES;
    WGF_TRY(wgf_check_range("context_length", config->context_length, 1, config->max_positions, error));
    if (!wgf_is_llama(config))
        config->with_qkv_bias = config->with_mix_bias = config->with_mlp_bias = wgf_is_gpt2(config);
    else if (config->activation == WGF_ACTIVATION_NONE || config->activation == WGF_ACTIVATION_RELU_SQUARED)
        return wgf_fail(error, WGF_UNSUPPORTED, "activation is %" PRIu32 ", which no gate has", config->activation);
    if (wgf_is_gpt2(config)) config->without_rope = 1;
    bool may_lack_rope = wgf_is_gpt2(config) || config->architecture == WGF_ARCHITECTURE_NANOGPT_V1;
    WGF_TRY(wgf_check_range("without_rope", config->without_rope, 0, may_lack_rope, error));
    return config->without_rope ? WGF_OK : check_rope(config, error);
}

// ---- Reading config.json

static wgf_status read_flag(wgf_settings settings, const char *name, uint32_t *field, wgf_error *error) {
    bool flag = *field != 0;
    WGF_TRY(wgf_settings_flag(settings, name, &flag, error));
    *field = flag;
    return WGF_OK;
}

static wgf_status refuse_partial_rotation(wgf_settings settings, const char *name, wgf_error *error) {
    float part = 1;
    WGF_TRY(wgf_settings_fraction(settings, name, &part, error));
    return part == 1 ? WGF_OK : wgf_fail(error, WGF_UNSUPPORTED, "%s is %g; wgflash supports only 1", name, part);
}

// `object` is rope_scaling, or since transformers 5, rope_parameters.
static wgf_status read_rope(wgf_decoder_config *config, wgf_settings settings, const char *object, wgf_error *error) {
    enum { PLAIN, LINEAR, LLAMA3 };
    static const wgf_choice types[] = {{"default", PLAIN}, {"linear", LINEAR}, {"llama3", LLAMA3}, {NULL, 0}};
    enum { OLD_TYPE, TYPE, THETA, PARTIAL, FACTOR, LOW, HIGH, CONTEXT, MEMBERS };
    static const char *const members[MEMBERS] = {
        "type",   "rope_type",       "rope_theta",       "partial_rotary_factor",
        "factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"};
    char names[MEMBERS][64];
    bool has[MEMBERS];
    for (int i = 0; i < MEMBERS; i++) {
        snprintf(names[i], sizeof names[i], "%s.%s", object, members[i]);
        has[i] = wgf_settings_find(settings, names[i]) != NULL;
    }
    if (wgf_settings_find(settings, object) && !has[OLD_TYPE] && !has[TYPE] && !has[THETA])
        return wgf_fail(error, WGF_INVALID, "%s is missing", names[TYPE]);
    uint32_t type = PLAIN;
    WGF_TRY(wgf_settings_choice(settings, names[has[TYPE] ? TYPE : OLD_TYPE], types, &type, error));
    WGF_TRY(wgf_settings_number(settings, names[THETA], 1, most_rope_base, &config->rope_base, error));
    WGF_TRY(refuse_partial_rotation(settings, names[PARTIAL], error));
    if (wgf_settings_find(settings, object)) { // it replaces any scaling that was read before
        config->rope_factor = 1;
        config->rope_context = 0;
    }
    if (type == PLAIN) return WGF_OK;
    for (int i = FACTOR; i <= (type == LINEAR ? FACTOR : CONTEXT); i++)
        if (!has[i]) return wgf_fail(error, WGF_INVALID, "%s is missing", names[i]);
    WGF_TRY(wgf_settings_number(settings, names[FACTOR], 1, most_rope_factor, &config->rope_factor, error));
    if (type == LINEAR) return WGF_OK;
    WGF_TRY(wgf_settings_number(settings, names[LOW], 0, most_rope_factor, &config->rope_low_turns, error));
    WGF_TRY(wgf_settings_number(settings, names[HIGH], config->rope_low_turns, most_rope_factor,
                                &config->rope_high_turns, error));
    return wgf_settings_size(settings, names[CONTEXT], INT32_MAX, &config->rope_context, error);
}

// Counts the items that equal `item` at *list, which is within the JSON of a list of strings, and moves past them.
static uint32_t take_items(const char **list, const char *item) {
    for (uint32_t count = 0;; count++) {
        *list += strspn(*list, "[], \t\r\n");
        if (strncmp(*list, item, strlen(item)) != 0) return count;
        *list += strlen(item);
    }
}

static wgf_status read_window(wgf_decoder_config *config, wgf_settings settings, wgf_error *error) {
    bool slides = false;
    WGF_TRY(wgf_settings_flag(settings, "use_sliding_window", &slides, error));
    if (slides) WGF_TRY(wgf_settings_size(settings, "sliding_window", INT32_MAX, &config->window, error));
    if (slides && !config->window)
        return wgf_fail(error, WGF_INVALID, "use_sliding_window is true, but sliding_window is missing");
    const wgf_setting *types = wgf_settings_find(settings, "layer_types");
    if (!types) {
        float full_layers = slides ? 28 : 0;
        if (slides)
            WGF_TRY(wgf_settings_number(settings, "max_window_layers", 0, WGF_MOST_LAYERS, &full_layers, error));
        config->full_layers = (uint32_t)full_layers;
        return WGF_OK;
    }
    const char *list = types->text ? types->text : "";
    config->full_layers = take_items(&list, "\"full_attention\"");
    uint32_t sliding_layers = config->window ? take_items(&list, "\"sliding_attention\"") : 0;
    if (!*list && config->full_layers + sliding_layers == config->layers) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED,
                    "layer_types is %.200s; wgflash supports full_attention in the first of the %" PRIu32
                    " layers, and with a sliding_window, sliding_attention in the rest",
                    types->text ? types->text : "a number", config->layers);
}

static wgf_status read_llama(wgf_decoder_config *config, uint32_t type, wgf_settings settings, wgf_error *error) {
    config->activation = WGF_ACTIVATION_SILU;
    config->epsilon = 1e-6F;
    WGF_TRY(wgf_settings_choice(settings, "hidden_act", wgf_activation_choices, &config->activation, error));
    if (config->activation == WGF_ACTIVATION_RELU_SQUARED)
        return wgf_fail(error, WGF_UNSUPPORTED, "hidden_act is \"relu2\", which no gate of wgflash has");
    WGF_TRY(wgf_settings_fraction(settings, "rms_norm_eps", &config->epsilon, error));
    config->kv_heads = config->heads;
    WGF_TRY(wgf_settings_size(settings, "num_key_value_heads", WGF_MOST_HEADS, &config->kv_heads, error));
    WGF_TRY(wgf_check_divides("num_key_value_heads", config->kv_heads, "num_attention_heads", config->heads, error));
    WGF_TRY(wgf_settings_size(settings, "head_dim", WGF_MOST_HEAD_DIM, &config->head_dim, error));
    if (!config->head_dim)
        WGF_TRY(wgf_check_heads("hidden_size", config->width, "num_attention_heads", config->heads, error));

    WGF_TRY(wgf_settings_number(settings, "rope_theta", 1, most_rope_base, &config->rope_base, error));
    WGF_TRY(refuse_partial_rotation(settings, "partial_rotary_factor", error));
    WGF_TRY(wgf_settings_require(settings, "rope_interleaved", false, error));
    WGF_TRY(read_rope(config, settings, "rope_parameters", error));
    WGF_TRY(read_rope(config, settings, "rope_scaling", error));
    if (type == QWEN2) {
        config->with_qkv_bias = 1;
        return read_window(config, settings, error);
    }
    WGF_TRY(read_flag(settings, "attention_bias", &config->with_qkv_bias, error));
    config->with_mix_bias = config->with_qkv_bias;
    return read_flag(settings, "mlp_bias", &config->with_mlp_bias, error);
}

static wgf_status read_gpt2(wgf_decoder_config *config, wgf_settings settings, wgf_error *error) {
    config->architecture = WGF_ARCHITECTURE_GPT2;
    config->activation = WGF_ACTIVATION_GELU_TANH;
    WGF_TRY(wgf_settings_choice(settings, "activation_function", wgf_activation_choices, &config->activation, error));
    WGF_TRY(wgf_settings_fraction(settings, "layer_norm_epsilon", &config->epsilon, error));
    WGF_TRY(wgf_settings_require(settings, "scale_attn_weights", true, error));
    WGF_TRY(wgf_settings_require(settings, "scale_attn_by_inverse_layer_idx", false, error));
    return wgf_settings_require(settings, "add_cross_attention", false, error);
}

static wgf_status read_nanogpt(wgf_decoder_config *config, wgf_settings settings, wgf_error *error) {
    static const wgf_choice versions[] = {
        {"v1", WGF_ARCHITECTURE_NANOGPT_V1}, {"v2", WGF_ARCHITECTURE_NANOGPT_V2}, {NULL, 0}};
    config->architecture = WGF_ARCHITECTURE_NANOGPT_V2;
    config->epsilon = WGF_NANOGPT_EPSILON;
    WGF_TRY(wgf_settings_choice(settings, "nanogpt_version", versions, &config->architecture, error));
    config->activation = wgf_is_nanogpt_v2(config) ? WGF_ACTIVATION_RELU_SQUARED : WGF_ACTIVATION_GELU_TANH;
    if (wgf_is_nanogpt_v2(config)) return wgf_settings_require(settings, "use_rope", true, error);
    bool use_rope = true;
    WGF_TRY(wgf_settings_flag(settings, "use_rope", &use_rope, error));
    config->without_rope = !use_rope;
    return WGF_OK;
}

static wgf_status read_model(void *filled, wgf_settings settings, wgf_error *error) {
    static const wgf_choice model_types[] = {
        {"llama", LLAMA}, {"qwen2", QWEN2}, {"gpt2", GPT2}, {"nanogpt", NANOGPT}, {NULL, 0}};
    wgf_decoder_config *config = filled;
    uint32_t type = 0;
    WGF_TRY(wgf_settings_model_type(settings, model_types, &type, error));
    WGF_TRY(wgf_settings_require(settings, "is_causal", true, error));
    size_t first = offsetof(wgf_decoder_config, architecture);
    memset((char *)config + first, 0, offsetof(wgf_decoder_config, dtype) - first);
    config->without_rope = 0;
    bool like_gpt2 = type == GPT2 || type == NANOGPT;
    for (const struct size_field *size = size_fields; size < size_fields + WGF_COUNT(size_fields); size++) {
        // GPT-2 also answers to the common names, but for that of the inner width.
        bool has_common = wgf_settings_find(settings, size->setting) && size->defaults[GPT2];
        const char *name = like_gpt2 && !has_common ? size->gpt2_setting : size->setting;
        *size_in(config, size) = size->defaults[type];
        WGF_TRY(wgf_settings_size(settings, name, size->most, size_in(config, size), error));
    }
    config->tied_head = like_gpt2;
    WGF_TRY(read_flag(settings, "tie_word_embeddings", &config->tied_head, error));
    if (!like_gpt2) return read_llama(config, type, settings, error);
    if (!config->inner_width) config->inner_width = 4 * config->width;
    WGF_TRY(type == GPT2 ? read_gpt2(config, settings, error) : read_nanogpt(config, settings, error));
    return wgf_check_heads("n_embd", config->width, "n_head", config->heads, error);
}

wgf_status wgf_decoder_configure(wgf_decoder_config *config, const wgf_setting *settings, size_t count, char *message,
                                 size_t message_size) {
    wgf_decoder_config known;
    return wgf_configure(read_model, &known, sizeof known, config, (wgf_settings){settings, count}, message,
                         message_size);
}
