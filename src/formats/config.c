#include "formats/config.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

wgf_status wgf_config_read(const wgf_model_files *files, wgf_config_file file, wgf_config_reader read, void *user,
                           wgf_error *error) {
    char path[PATH_MAX];
    WGF_TRY(wgf_model_files_find(files, file.within, file.name, file.optional, path, error));
    if (!path[0]) return WGF_OK;
    json_t *json = NULL;
    WGF_TRY(wgf_json_load(path, &json, error));
    wgf_status status = json_is_array(json) == file.is_list
                            ? read(json, user, error)
                            : wgf_json_refuse("the whole", json, file.is_list ? "a list" : "an object", error);
    json_decref(json);
    return wgf_blame(path, status, error);
}

// False if out of memory.
static bool add_setting(wgf_settings *settings, const char *outer, const char *name, const json_t *value) {
    if (json_is_null(value)) return true;
    if (!WGF_RESERVE(settings->items, settings->capacity, settings->count + 1)) return false;
    wgf_setting *setting = &settings->items[settings->count++];
    *setting = (wgf_setting){name, json_string_value(value), json_is_true(value) ? 1 : json_number_value(value)};
    if (outer) {
        char joined[256];
        snprintf(joined, sizeof joined, "%.100s.%.100s", outer, name);
        setting->name = wgf_arena_copy(&settings->arena, joined, strlen(joined));
    }
    char *nested = json_dumps(value, JSON_COMPACT); // NULL unless it is a list or an object
    if (nested) setting->text = wgf_arena_copy(&settings->arena, nested, strlen(nested));
    free(nested);
    return !settings->arena.failed;
}

wgf_status wgf_settings_list(json_t *object, wgf_settings *settings, wgf_error *error) {
    *settings = (wgf_settings){0};
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object, name, value) {
        bool added = add_setting(settings, NULL, name, value);
        for (void *at = json_object_iter(value); at && added; at = json_object_iter_next(value, at))
            added = add_setting(settings, name, json_object_iter_key(at), json_object_iter_value(at));
        if (!added) return wgf_fail_memory(error);
    }
    return WGF_OK;
}

void wgf_settings_free(wgf_settings *settings) {
    free(settings->items);
    wgf_arena_free(&settings->arena);
}

wgf_status wgf_config_read_tokenizer(const wgf_model_files *files, const char *within, bool lowercase,
                                     uint32_t vocab_size, wgf_tokenizer **tokenizer, wgf_error *error) {
    char path[PATH_MAX];
    WGF_TRY(wgf_model_files_find(files, within, "tokenizer.json", false, path, error));
    WGF_TRY(wgf_tokenizer_load(path, lowercase, tokenizer, error));
    int32_t greatest = wgf_tokenizer_greatest_id(*tokenizer);
    if ((uint32_t)greatest < vocab_size) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s: ids go up to %" PRId32 ", but vocab_size in config.json is %" PRIu32, path,
                    greatest, vocab_size);
}
