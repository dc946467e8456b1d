// The JSON files of a model's folder.
#ifndef WGF_FORMATS_CONFIG_H
#define WGF_FORMATS_CONFIG_H

#include "formats/json.h"
#include "formats/model_files.h"
#include "formats/tokenizer/tokenizer.h"

typedef struct wgf_config_file {
    const char *within, *name; // as for wgf_model_files_find
    bool optional;
    bool is_list; // and not an object
} wgf_config_file;

typedef wgf_status (*wgf_config_reader)(json_t *json, void *user, wgf_error *error);

// Hands the file, if it is there, to `read`, and opens the sentence of a failure with its path.
wgf_status wgf_config_read(const wgf_model_files *files, wgf_config_file file, wgf_config_reader read, void *user,
                           wgf_error *error);

// The members of an object, as the functions of models.h take them. They borrow from the JSON.
typedef struct wgf_settings {
    wgf_setting *items;
    size_t count, capacity;
    wgf_arena arena;
} wgf_settings;

// Free `settings` even after a failure.
wgf_status wgf_settings_list(json_t *object, wgf_settings *settings, wgf_error *error);
void wgf_settings_free(wgf_settings *settings);

// Loads tokenizer.json, and refuses one whose ids the model has no embeddings for. Free it even after a failure.
wgf_status wgf_config_read_tokenizer(const wgf_model_files *files, const char *within, bool lowercase,
                                     uint32_t vocab_size, wgf_tokenizer **tokenizer, wgf_error *error);

#endif
