// A trainer's config: its defaults, its checks, and the config.json that the decoder reads.
#include "models/gpt.h"

#include "base/array.h"
#include "models/settings.h"

#include <inttypes.h>

enum { MOST_BATCH = 1 << 16, MOST_TOKENS = 1 << 24 };

static const struct size_field {
    const char *field, *setting;
    size_t offset;
    uint32_t most, usual;
} size_fields[] = {
#define FIELD(name, setting) #name, setting, offsetof(wgf_trainer_config, name)
    {FIELD(vocab_size, "vocab_size"), WGF_MOST_WORDS, 2000},
    {FIELD(context_length, "n_positions"), WGF_MOST_POSITIONS, 128},
    {FIELD(layers, "n_layer"), WGF_MOST_LAYERS, 6},
    {FIELD(heads, "n_head"), WGF_MOST_HEADS, 4},
    {FIELD(width, "n_embd"), WGF_MOST_WIDTH, 256},
    {FIELD(inner_width, "n_inner"), WGF_MOST_INNER_WIDTH, 0},
    {FIELD(batch, NULL), MOST_BATCH, 16},
#undef FIELD
};

static wgf_status check_sizes(wgf_trainer_config *config, wgf_error *error) {
    for (const struct size_field *field = size_fields; field < size_fields + WGF_COUNT(size_fields); field++) {
        uint32_t *size = (uint32_t *)((char *)config + field->offset);
        if (*size == 0) *size = field->usual ? field->usual : 4 * config->width;
        WGF_TRY(wgf_check_range(field->field, *size, 1, field->most, error));
    }
    WGF_TRY(wgf_check_heads("width", config->width, "heads", config->heads, error));
    if (wgf_gpt_has_rope(config) && config->width / config->heads % 2 != 0) {
        return wgf_fail(error, WGF_INVALID, "width / heads is %" PRIu32 ", but a head's channels are rotated in pairs",
                        config->width / config->heads);
    }
    uint64_t tokens = (uint64_t)config->batch * config->context_length;
    if (tokens > MOST_TOKENS) {
        return wgf_fail(error, WGF_UNSUPPORTED, "batch * context_length is %" PRIu64 "; a step has at most %d tokens",
                        tokens, MOST_TOKENS);
    }
    if (config->dropout > 0 && wgf_gpt_random_offset(config, 2 * config->layers + 1, false) > INT32_MAX / 2) {
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "layers * batch * heads is %" PRIu64 ", beyond the random numbers that a step has for dropout",
                        (uint64_t)config->layers * config->batch * config->heads);
    }
    return WGF_OK;
}

// Gives a 0 its `usual` value. What is not a number fails every comparison.
static wgf_status check_real(const char *field, float *value, float usual, float least, float end, wgf_error *error) {
    if (*value == 0) *value = usual;
    if (*value >= least && *value < end) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s is %g; it must be at least %g and below %g", field, *value, least, end);
}

static wgf_status check_training(wgf_trainer_config *config, wgf_error *error) {
    WGF_TRY(check_real("dropout", &config->dropout, 0, 0, 1, error));
    WGF_TRY(check_real("label_smoothing", &config->label_smoothing, 0, 0, 1, error));
    WGF_TRY(check_real("beta1", &config->beta1, 0.9F, 0, 1, error));
    WGF_TRY(check_real("beta2", &config->beta2, 0.99F, 0, 1, error));
    WGF_TRY(check_real("epsilon", &config->epsilon, 1e-8F, 1e-30F, 1, error));
    if (!(config->weight_decay < 0)) WGF_TRY(check_real("weight_decay", &config->weight_decay, 0.01F, 0, 1e9F, error));
    WGF_TRY(check_real("clip", &config->clip, 0, 0, 1e18F, error));
    return check_real("loss_scale", &config->loss_scale, config->dtype == WGF_F16 ? 128 : 1, 1, 0x1p24F, error);
}

wgf_status wgf_gpt_check_config(wgf_trainer_config *config, wgf_error *error) {
    WGF_TRY(wgf_check_range("architecture", config->architecture, 0, WGF_TRAINER_GPT2, error));
    if (config->without_rope > (config->architecture == WGF_TRAINER_V1)) {
        return wgf_fail(error, WGF_INVALID, "without_rope is %" PRIu32 "; it must be 0, or 1 for the architecture v1",
                        config->without_rope);
    }
    if (!config->dtype) config->dtype = WGF_F16;
    WGF_TRY(wgf_check_range("dtype", config->dtype, WGF_F32, WGF_F16, error));
    WGF_TRY(wgf_check_range("reserved", config->reserved, 0, 0, error));
    WGF_TRY(check_sizes(config, error));
    return check_training(config, error);
}

static wgf_status check_alone(void *config, wgf_settings settings, wgf_error *error) {
    (void)settings;
    return wgf_gpt_check_config(config, error);
}

wgf_status wgf_trainer_configure(wgf_trainer_config *config, char *message, size_t message_size) {
    wgf_trainer_config known;
    return wgf_configure(check_alone, &known, sizeof known, config, (wgf_settings){0}, message, message_size);
}

// Without the null ids, transformers would take those of GPT-2's own vocabulary.
void wgf_gpt_print_config(const wgf_trainer_config *config, wgf_text *json) {
    if (wgf_gpt_is_gpt2(config)) {
        wgf_text_printf(json, "{\n  \"model_type\": \"gpt2\",\n  \"architectures\": [\"GPT2LMHeadModel\"],\n"
                              "  \"activation_function\": \"gelu_new\",\n"
                              "  \"bos_token_id\": null,\n  \"eos_token_id\": null,\n");
    } else {
        wgf_text_printf(json,
                        "{\n  \"model_type\": \"nanogpt\",\n  \"nanogpt_version\": \"%s\",\n  \"use_rope\": %s,\n",
                        wgf_gpt_is_v2(config) ? "v2" : "v1", config->without_rope ? "false" : "true");
    }
    for (const struct size_field *field = size_fields; field->setting; field++) {
        const uint32_t *size = (const uint32_t *)((const char *)config + field->offset);
        wgf_text_printf(json, "  \"%s\": %" PRIu32 ",\n", field->setting, *size);
    }
    wgf_text_printf(json, "  \"tie_word_embeddings\": true\n}\n");
}
