#include "formats/sentence_model.h"

#include "base/array.h"
#include "base/sizes.h"
#include "formats/config.h"

#include <inttypes.h>
#include <string.h>

// What one file says for the sake of a later one.
typedef struct reader {
    wgf_sentence_model *model;
    wgf_text pooling; // the Pooling module's subfolder
    bool has_pooling, lowercase;
} reader;

typedef wgf_status (*configure_fn)(wgf_encoder_config *, const wgf_setting *, size_t, char *, size_t);

// Hands the members of an object to one of the functions of models.h.
static wgf_status configure(configure_fn apply, json_t *json, wgf_encoder_config *config, wgf_error *error) {
    wgf_settings settings;
    wgf_status status = wgf_settings_list(json, &settings, error);
    if (status == WGF_OK) status = apply(config, settings.items, settings.count, error->message, sizeof error->message);
    wgf_settings_free(&settings);
    return status;
}

static wgf_status read_module(const json_t *json, size_t index, reader *to, wgf_error *error) {
    static const char *const order[] = {"Transformer", "Pooling", "Normalize"};
    static const char package[] = "sentence_transformers.";
    const char *type = "";
    const char *path = "";
    WGF_TRY(wgf_json_text(json, "type", &type, error));
    WGF_TRY(wgf_json_text(json, "path", &path, error));
    bool standard = strncmp(type, package, strlen(package)) == 0;
    if (!standard || index >= WGF_COUNT(order) || strcmp(strrchr(type, '.') + 1, order[index]) != 0) {
        return wgf_fail(
            error, WGF_UNSUPPORTED,
            "module %zu is \"%.200s\"; wgflash runs a Transformer, a Pooling and a Normalize, in that order", index,
            type);
    }
    if (index == 2)
        to->model->config.normalize = 1;
    else if (strcmp(path, ".") != 0)
        wgf_text_printf(index == 0 ? &to->model->transformer : &to->pooling, "%s", path);
    return WGF_OK;
}

static wgf_status read_modules(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    for (size_t i = 0; i < json_array_size(json); i++)
        WGF_TRY(read_module(json_array_get(json, i), i, to, error));
    to->has_pooling = json_array_size(json) >= 2;
    return to->has_pooling ? WGF_OK : wgf_fail(error, WGF_UNSUPPORTED, "there is no Pooling module");
}

static wgf_status read_config(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    return configure(wgf_encoder_configure, json, &to->model->config, error);
}

static wgf_status read_pooling(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    WGF_TRY(wgf_json_flag(json, "include_prompt", &to->model->pools_prompt, error));
    return configure(wgf_encoder_configure_pooling, json, &to->model->config, error);
}

static wgf_status read_length(const json_t *json, const char *name, reader *to, wgf_error *error) {
    const json_t *value = json_object_get(json, name);
    if (json_number_value(value) > INT32_MAX) return WGF_OK; // transformers writes 10^30 for no limit
    WGF_TRY(wgf_json_count(json, name, &to->model->max_length, error));
    return to->model->max_length > 0 ? WGF_OK : wgf_json_refuse(name, value, "at least 1", error);
}

static wgf_status read_sentence_config(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    WGF_TRY(wgf_json_flag(json, "do_lower_case", &to->lowercase, error));
    return read_length(json, "max_seq_length", to, error);
}

static wgf_status read_tokenizer_config(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    return read_length(json, "model_max_length", to, error);
}

// As sentence-transformers' encode_query and encode_document choose: the first of `names` that the model has.
static wgf_status choose_prompt(const json_t *prompts, const char *const *names, size_t count, wgf_text *prompt,
                                wgf_error *error) {
    const char *text = "";
    for (size_t i = 0; i < count && !*text; i++)
        if (names[i]) WGF_TRY(wgf_json_text(prompts, names[i], &text, error));
    wgf_text_printf(prompt, "%s", text);
    return prompt->failed ? wgf_fail_memory(error) : WGF_OK;
}

static wgf_status read_prompts(json_t *json, void *user, wgf_error *error) {
    reader *to = user;
    const json_t *prompts = json_object_get(json, "prompts");
    const char *usual = NULL;
    WGF_TRY(wgf_json_text(json, "default_prompt_name", &usual, error));
    if (usual && !json_object_get(prompts, usual))
        return wgf_fail(error, WGF_INVALID, "default_prompt_name is \"%.100s\", which is not in prompts", usual);
    wgf_sentence_model *model = to->model;
    const char *query[] = {"query", usual};
    const char *document[] = {"document", "passage", "corpus", usual};
    WGF_TRY(choose_prompt(prompts, &usual, 1, &model->default_prompt, error));
    WGF_TRY(choose_prompt(prompts, query, WGF_COUNT(query), &model->query_prompt, error));
    WGF_TRY(choose_prompt(prompts, document, WGF_COUNT(document), &model->document_prompt, error));
    if (!model->pools_prompt && model->query_prompt.length + model->document_prompt.length > 0)
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "there are prompts, and include_prompt is false; wgflash pools over all tokens");
    return WGF_OK;
}

static wgf_status read_file(reader *to, const char *within, const char *name, bool optional, wgf_config_reader read,
                            wgf_error *error) {
    wgf_config_file file = {within, name, optional, .is_list = read == read_modules};
    return wgf_config_read(&to->model->files, file, read, to, error);
}

static wgf_status read_tokenizer(const reader *to, wgf_error *error) {
    wgf_sentence_model *model = to->model;
    WGF_TRY(wgf_config_read_tokenizer(&model->files, wgf_text_string(&model->transformer), to->lowercase,
                                      model->config.vocab_size, &model->tokenizer, error));
    model->max_length = (uint32_t)wgf_min(model->max_length, model->config.max_positions);
    if (model->max_length > wgf_tokenizer_special_count(model->tokenizer)) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s: max_seq_length is %" PRIu32 ", which the special tokens alone fill",
                    model->files.name, model->max_length);
}

// Without modules.json a model is mean-pooled and not normalized, as sentence-transformers has it.
static wgf_status read_folder(reader *to, wgf_error *error) {
    WGF_TRY(read_file(to, "", "modules.json", true, read_modules, error));
    if (to->model->transformer.failed || to->pooling.failed) return wgf_fail_memory(error);
    const char *transformer = wgf_text_string(&to->model->transformer);
    WGF_TRY(read_file(to, transformer, "config.json", false, read_config, error));
    if (to->has_pooling) {
        WGF_TRY(read_file(to, wgf_text_string(&to->pooling), "config.json", false, read_pooling, error));
        WGF_TRY(read_file(to, transformer, "sentence_bert_config.json", true, read_sentence_config, error));
        WGF_TRY(read_file(to, "", "config_sentence_transformers.json", true, read_prompts, error));
    }
    if (to->model->max_length == UINT32_MAX)
        WGF_TRY(read_file(to, transformer, "tokenizer_config.json", true, read_tokenizer_config, error));
    return read_tokenizer(to, error);
}

wgf_status wgf_sentence_model_open(const char *name, wgf_sentence_model *model, wgf_error *error) {
    *model =
        (wgf_sentence_model){.config = {.size = sizeof model->config}, .max_length = UINT32_MAX, .pools_prompt = true};
    WGF_TRY(wgf_model_files_open(name, &model->files, error));
    reader to = {.model = model};
    wgf_status status = read_folder(&to, error);
    wgf_text_free(&to.pooling);
    return status;
}

void wgf_sentence_model_close(wgf_sentence_model *model) {
    wgf_model_files_close(&model->files);
    wgf_tokenizer_free(model->tokenizer);
    wgf_text_free(&model->transformer);
    wgf_text_free(&model->default_prompt);
    wgf_text_free(&model->query_prompt);
    wgf_text_free(&model->document_prompt);
}
