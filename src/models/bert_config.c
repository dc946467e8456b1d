// How the configs of transformers and sentence-transformers map onto a wgf_encoder_config.
#include "models/bert.h"

#include "base/array.h"
#include "models/settings.h"

static const struct size_field {
    const char *field, *setting;
    size_t offset;
    uint32_t most;
} size_fields[] = {
    {"vocab_size", "vocab_size", offsetof(wgf_encoder_config, vocab_size), WGF_MOST_WORDS},
    {"max_positions", "max_position_embeddings", offsetof(wgf_encoder_config, max_positions), WGF_MOST_POSITIONS},
    {"layers", "num_hidden_layers", offsetof(wgf_encoder_config, layers), WGF_MOST_LAYERS},
    {"heads", "num_attention_heads", offsetof(wgf_encoder_config, heads), WGF_MOST_HEADS},
    {"width", "hidden_size", offsetof(wgf_encoder_config, width), WGF_MOST_WIDTH},
    {"inner_width", "intermediate_size", offsetof(wgf_encoder_config, inner_width), WGF_MOST_INNER_WIDTH},
};

wgf_status wgf_bert_check_config(const wgf_encoder_config *config, wgf_error *error) {
    for (const struct size_field *size = size_fields; size < size_fields + WGF_COUNT(size_fields); size++)
        WGF_TRY(wgf_check_range(size->field, *(const uint32_t *)((const char *)config + size->offset), 1, size->most,
                                error));
    WGF_TRY(wgf_check_range("activation", config->activation, 0, WGF_ACTIVATION_RELU_SQUARED, error));
    WGF_TRY(wgf_check_range("pooling", config->pooling, 0, WGF_POOLING_WEIGHTED_MEAN, error));
    WGF_TRY(wgf_check_range("normalize", config->normalize, 0, 1, error));
    WGF_TRY(wgf_check_range("dtype", config->dtype, 0, WGF_F16, error));
    WGF_TRY(wgf_check_epsilon(config->epsilon, error));
    return wgf_check_heads("width", config->width, "heads", config->heads, error);
}

static wgf_status read_model(void *filled, wgf_settings settings, wgf_error *error) {
    wgf_encoder_config *config = filled;
    static const wgf_choice model_types[] = {{"bert", 0}, {NULL, 0}};
    static const wgf_choice position_types[] = {{"absolute", 0}, {NULL, 0}};
    uint32_t only = 0;
    WGF_TRY(wgf_settings_model_type(settings, model_types, &only, error));
    WGF_TRY(wgf_settings_choice(settings, "position_embedding_type", position_types, &only, error));
    bool is_decoder = false;
    WGF_TRY(wgf_settings_flag(settings, "is_decoder", &is_decoder, error));
    if (is_decoder) return wgf_fail(error, WGF_UNSUPPORTED, "is_decoder is true; wgflash runs BERT only as an encoder");

    // transformers leaves out of a config what equals BERT base.
    config->vocab_size = 30522;
    config->max_positions = 512;
    config->layers = config->heads = 12;
    config->width = 768;
    config->inner_width = 3072;
    config->activation = WGF_ACTIVATION_GELU;
    config->epsilon = 1e-12F;
    for (const struct size_field *size = size_fields; size < size_fields + WGF_COUNT(size_fields); size++)
        WGF_TRY(
            wgf_settings_size(settings, size->setting, size->most, (uint32_t *)((char *)config + size->offset), error));
    WGF_TRY(wgf_settings_choice(settings, "hidden_act", wgf_activation_choices, &config->activation, error));
    WGF_TRY(wgf_settings_fraction(settings, "layer_norm_eps", &config->epsilon, error));
    return wgf_check_heads("hidden_size", config->width, "num_attention_heads", config->heads, error);
}

// A Pooling module names its mode, or has a flag for each.
static wgf_status read_pooling(void *filled, wgf_settings settings, wgf_error *error) {
    wgf_encoder_config *config = filled;
    static const wgf_choice modes[] = {
        {"mean", WGF_POOLING_MEAN},
        {"cls", WGF_POOLING_FIRST},
        {"lasttoken", WGF_POOLING_LAST},
        {"max", WGF_POOLING_MAX},
        {"mean_sqrt_len_tokens", WGF_POOLING_MEAN_SQRT_LENGTH},
        {"weightedmean", WGF_POOLING_WEIGHTED_MEAN},
        {NULL, 0},
    };
    static const char *const flags[] = {
        [WGF_POOLING_MEAN] = "pooling_mode_mean_tokens",
        [WGF_POOLING_FIRST] = "pooling_mode_cls_token",
        [WGF_POOLING_LAST] = "pooling_mode_lasttoken",
        [WGF_POOLING_MAX] = "pooling_mode_max_tokens",
        [WGF_POOLING_MEAN_SQRT_LENGTH] = "pooling_mode_mean_sqrt_len_tokens",
        [WGF_POOLING_WEIGHTED_MEAN] = "pooling_mode_weightedmean_tokens",
    };
    if (wgf_settings_find(settings, "pooling_mode"))
        return wgf_settings_choice(settings, "pooling_mode", modes, &config->pooling, error);
    const char *chosen = NULL;
    for (uint32_t mode = 0; mode < WGF_COUNT(flags); mode++) {
        bool on = false;
        WGF_TRY(wgf_settings_flag(settings, flags[mode], &on, error));
        if (!on) continue;
        if (chosen)
            return wgf_fail(error, WGF_UNSUPPORTED, "%s and %s are both true; wgflash pools in one way", chosen,
                            flags[mode]);
        chosen = flags[mode];
        config->pooling = mode;
    }
    return chosen ? WGF_OK : wgf_fail(error, WGF_INVALID, "no pooling_mode is set");
}

wgf_status wgf_encoder_configure(wgf_encoder_config *config, const wgf_setting *settings, size_t count, char *message,
                                 size_t message_size) {
    wgf_encoder_config known;
    return wgf_configure(read_model, &known, sizeof known, config, (wgf_settings){settings, count}, message,
                         message_size);
}

wgf_status wgf_encoder_configure_pooling(wgf_encoder_config *config, const wgf_setting *settings, size_t count,
                                         char *message, size_t message_size) {
    wgf_encoder_config known;
    return wgf_configure(read_pooling, &known, sizeof known, config, (wgf_settings){settings, count}, message,
                         message_size);
}
