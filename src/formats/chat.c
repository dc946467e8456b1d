#include "formats/chat.h"

#include "base/array.h"
#include "formats/config.h"
#include "formats/encoding.h"
#include "template/template.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_TEMPLATE_BYTES = 1 << 20 };

static const char template_name[] = "chat_template";

struct wgf_chat {
    json_t *config; // tokenizer_config.json, or NULL
    wgf_text source;
    jinja_environment *environment;
};

// ---- Reading

static wgf_status keep_config(json_t *json, void *user, wgf_error *error) {
    (void)error;
    ((wgf_chat *)user)->config = json_incref(json);
    return WGF_OK;
}

// It is a string, or a list of named ones. NULL if there is none.
static const char *template_in(const json_t *config) {
    const json_t *value = json_object_get(config, template_name);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *named = json_array_get(value, i);
        const char *name = json_string_value(json_object_get(named, "name"));
        if (name && strcmp(name, "default") == 0) return json_string_value(json_object_get(named, "template"));
    }
    return json_string_value(value);
}

static wgf_status read_source(const wgf_model_files *files, wgf_chat *chat, wgf_error *error) {
    char path[PATH_MAX];
    WGF_TRY(wgf_model_files_find(files, "", "chat_template.jinja", true, path, error));
    wgf_text *source = &chat->source;
    if (path[0]) {
        WGF_TRY(wgf_file_read_text(path, MAX_TEMPLATE_BYTES, source, error));
        const char *text = wgf_text_string(source);
        if (wgf_utf8_valid_length(text, strlen(text)) < source->length)
            return wgf_fail(error, WGF_INVALID, "%s is not UTF-8 text", path);
    } else if (template_in(chat->config)) {
        wgf_text_printf(source, "%s", template_in(chat->config));
    }
    if (source->failed) return wgf_fail_memory(error);
    if (source->length == 0)
        return wgf_fail(error, WGF_INVALID, "%s has no chat template, in chat_template.jinja or tokenizer_config.json",
                        files->name);
    // jinja2 drops the line break that ends a template.
    for (const char *ending = "\n\r"; *ending; ending++)
        if (source->length > 0 && source->data[source->length - 1] == *ending) source->data[--source->length] = '\0';
    return WGF_OK;
}

static const char *load(const char *name, void *user) {
    return strcmp(name, template_name) == 0 ? ((const wgf_chat *)user)->source.data : NULL;
}

wgf_status wgf_chat_open(const wgf_model_files *files, wgf_chat **chat, wgf_error *error) {
    *chat = calloc(1, sizeof **chat);
    if (*chat) (*chat)->environment = jinja_chat_environment_create(load, *chat);
    if (!*chat || !(*chat)->environment) return wgf_fail_memory(error);
    wgf_config_file config = {"", "tokenizer_config.json", .optional = true};
    WGF_TRY(wgf_config_read(files, config, keep_config, *chat, error));
    return read_source(files, *chat, error);
}

void wgf_chat_close(wgf_chat *chat) {
    if (!chat) return;
    jinja_environment_release(chat->environment);
    wgf_text_free(&chat->source);
    json_decref(chat->config);
    free(chat);
}

// ---- What transformers gives a template

static wgf_status raise_exception(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error) {
    (void)result;
    bool says_why = count > 0 && arguments[0].type == JINJA_STRING;
    return wgf_fail(error, WGF_INVALID, "%s", says_why ? arguments[0].string : "the template refuses these messages");
}

static wgf_status strftime_now(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error) {
    if (count != 1 || arguments[0].type != JINJA_STRING)
        return wgf_fail(error, WGF_INVALID, "strftime_now takes one string");
    static _Thread_local char text[256];
    time_t now = time(NULL);
    struct tm local;
    size_t length = localtime_r(&now, &local) ? strftime(text, sizeof text, arguments[0].string, &local) : 0;
    if (length == 0 && arguments[0].string[0])
        return wgf_fail(error, WGF_UNSUPPORTED, "strftime_now gives at most %zu bytes", sizeof text - 1);
    *result = jinja_string(length > 0 ? text : "");
    return WGF_OK;
}

static void add_special_tokens(wgf_arena *arena, const json_t *config, jinja_value globals) {
    static const char *const names[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                        "pad_token", "cls_token", "mask_token"};
    for (size_t i = 0; i < WGF_COUNT(names); i++) {
        const json_t *token = json_object_get(config, names[i]);
        const char *text = json_string_value(json_is_object(token) ? json_object_get(token, "content") : token);
        if (text) jinja_set(arena, globals, names[i], jinja_string(text));
    }
}

static void add_message(wgf_arena *arena, jinja_value messages, const char *role, const char *content) {
    jinja_value message = jinja_dict(arena);
    jinja_set(arena, message, "role", jinja_string(role));
    jinja_set(arena, message, "content", jinja_string(content));
    jinja_append(arena, messages, message);
}

wgf_status wgf_chat_render(wgf_chat *chat, const char *system, const char *user, wgf_text *prompt, wgf_error *error) {
    wgf_arena arena = {0};
    jinja_value messages = jinja_list(&arena);
    if (system) add_message(&arena, messages, "system", system);
    add_message(&arena, messages, "user", user);
    jinja_value globals = jinja_dict(&arena);
    jinja_set(&arena, globals, "messages", messages);
    jinja_set(&arena, globals, "add_generation_prompt", jinja_bool(true));
    jinja_set(&arena, globals, "tools", jinja_none());
    jinja_set(&arena, globals, "documents", jinja_none());
    jinja_set(&arena, globals, "raise_exception", jinja_callable(raise_exception));
    jinja_set(&arena, globals, "strftime_now", jinja_callable(strftime_now));
    add_special_tokens(&arena, chat->config, globals);
    wgf_status status =
        arena.failed ? wgf_fail_memory(error) : jinja_render(chat->environment, template_name, globals, prompt, error);
    wgf_arena_free(&arena);
    return status;
}
