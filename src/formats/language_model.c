#include "formats/language_model.h"

#include "base/array.h"
#include "formats/config.h"

#include <stdlib.h>
#include <string.h>

// ---- Reading

// A member that is an id or a list of them replaces `ids`.
static wgf_status read_ids(const json_t *json, const char *name, wgf_ids *ids, wgf_error *error) {
    const json_t *value = json_object_get(json, name);
    if (wgf_json_is_absent(value)) return WGF_OK;
    ids->count = 0;
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        if (!wgf_json_is_whole(item)) return wgf_json_refuse(name, value, "an id, or a list of ids", error);
        if (!wgf_ids_add(ids, (int32_t)json_number_value(item))) return wgf_fail_memory(error);
    }
    return WGF_OK;
}

static void list_unapplied(const json_t *json, wgf_text *names) {
    static const struct {
        const char *name;
        double neutral; // a list counts as its length
    } settings[] = {{"repetition_penalty", 1}, {"no_repeat_ngram_size", 0}, {"num_beams", 1},
                    {"min_length", 0},         {"min_new_tokens", 0},       {"bad_words_ids", 0},
                    {"sequence_bias", 0},      {"suppress_tokens", 0},      {"begin_suppress_tokens", 0}};
    wgf_text_clear(names);
    for (size_t i = 0; i < WGF_COUNT(settings); i++) {
        const json_t *value = json_object_get(json, settings[i].name);
        double amount = json_is_array(value) ? (double)json_array_size(value) : json_number_value(value);
        if (!wgf_json_is_absent(value) && amount != settings[i].neutral) wgf_text_list(names, settings[i].name);
    }
}

static wgf_status read_generation_config(json_t *json, void *user, wgf_error *error) {
    wgf_language_model *model = user;
    list_unapplied(json, &model->unapplied);
    WGF_TRY(read_ids(json, "bos_token_id", &model->start_ids, error));
    return read_ids(json, "eos_token_id", &model->stop_ids, error);
}

wgf_status wgf_decoder_config_read(json_t *json, wgf_decoder_config *config, wgf_error *error) {
    wgf_settings settings;
    wgf_status status = wgf_settings_list(json, &settings, error);
    if (status == WGF_OK)
        status = wgf_decoder_configure(config, settings.items, settings.count, error->message, sizeof error->message);
    wgf_settings_free(&settings);
    return error->status = status;
}

static wgf_status read_config(json_t *json, void *user, wgf_error *error) {
    wgf_language_model *model = user;
    WGF_TRY(wgf_decoder_config_read(json, &model->config, error));
    return read_generation_config(json, model, error);
}

wgf_status wgf_language_model_open(const char *name, bool with_chat, wgf_language_model *model, wgf_error *error) {
    *model = (wgf_language_model){.config = {.size = sizeof model->config}};
    const wgf_model_files *files = &model->files;
    WGF_TRY(wgf_model_files_open(name, &model->files, error));
    WGF_TRY(wgf_config_read(files, (wgf_config_file){.within = "", .name = "config.json"}, read_config, model, error));
    wgf_config_file generation = {"", "generation_config.json", .optional = true};
    WGF_TRY(wgf_config_read(files, generation, read_generation_config, model, error));
    WGF_TRY(wgf_config_read_tokenizer(files, "", false, model->config.vocab_size, &model->tokenizer, error));
    wgf_status status = wgf_tokenizer_prepare_decoding(model->tokenizer, model->config.vocab_size, error);
    if (status != WGF_OK) return wgf_fail(error, status, "%s: tokenizer.json: %s", name, error->message);
    return with_chat ? wgf_chat_open(files, &model->chat, error) : WGF_OK;
}

void wgf_language_model_close(wgf_language_model *model) {
    wgf_model_files_close(&model->files);
    wgf_tokenizer_free(model->tokenizer);
    wgf_chat_close(model->chat);
    free(model->start_ids.items);
    free(model->stop_ids.items);
    wgf_text_free(&model->unapplied);
}

// ---- Prompts

static wgf_status encode_chat(wgf_language_model *model, const char *system, const char *text, size_t length,
                              wgf_ids *ids, wgf_error *error) {
    if (memchr(text, '\0', length)) return wgf_fail(error, WGF_INVALID, "a chat message cannot hold a zero byte");
    wgf_text quoted_system = {0};
    wgf_text quoted = {0};
    wgf_text prompt = {0};
    if (system) wgf_tokenizer_quote(model->tokenizer, system, strlen(system), &quoted_system);
    wgf_tokenizer_quote(model->tokenizer, text, length, &quoted);
    wgf_status status = quoted_system.failed || quoted.failed
                            ? wgf_fail_memory(error)
                            : wgf_chat_render(model->chat, system ? wgf_text_string(&quoted_system) : NULL,
                                              wgf_text_string(&quoted), &prompt, error);
    if (status == WGF_OK)
        status = wgf_tokenizer_encode_chat(model->tokenizer, wgf_text_string(&prompt), prompt.length, ids, error);
    wgf_text_free(&quoted_system);
    wgf_text_free(&quoted);
    wgf_text_free(&prompt);
    return status;
}

wgf_status wgf_language_model_prompt(wgf_language_model *model, const char *system, const char *text, size_t length,
                                     wgf_ids *ids, wgf_error *error) {
    ids->count = 0;
    bool truncated = false;
    WGF_TRY(model->chat ? encode_chat(model, system, text, length, ids, error)
                        : wgf_tokenizer_encode(model->tokenizer, text, length, UINT32_MAX, ids, &truncated, error));
    if (ids->count > 0) return WGF_OK;
    if (model->start_ids.count == 0)
        return wgf_fail(error, WGF_INVALID, "the prompt is empty, and the model has no bos_token_id to start from");
    return wgf_ids_append(ids, &model->start_ids) ? WGF_OK : wgf_fail_memory(error);
}
