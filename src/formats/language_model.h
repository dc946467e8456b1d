// A model that generates text: all that its folder says, apart from the weights.
#ifndef WGF_FORMATS_LANGUAGE_MODEL_H
#define WGF_FORMATS_LANGUAGE_MODEL_H

#include "formats/chat.h"
#include "formats/tokenizer/tokenizer.h"

typedef struct wgf_language_model {
    wgf_model_files files;
    wgf_decoder_config config;
    wgf_tokenizer *tokenizer; // prepared for decoding
    wgf_chat *chat;           // NULL unless asked for
    wgf_ids start_ids;        // bos_token_id, if there is one
    wgf_ids stop_ids;         // eos_token_id
    wgf_text unapplied;       // the names of its settings that change even a greedy reply in transformers
} wgf_language_model;

// Fills in the model's part of `config` from the JSON of a config.json.
wgf_status wgf_decoder_config_read(json_t *json, wgf_decoder_config *config, wgf_error *error);

// Refuses what wgflash cannot run, without fetching any weights. Close `model` even after a failure.
wgf_status wgf_language_model_open(const char *name, bool with_chat, wgf_language_model *model, wgf_error *error);
void wgf_language_model_close(wgf_language_model *model);

// Replaces `ids` with those of a prompt, of which there is at least one. With a chat template, `text` is the user's
// message, after `system` unless that is NULL.
wgf_status wgf_language_model_prompt(wgf_language_model *model, const char *system, const char *text, size_t length,
                                     wgf_ids *ids, wgf_error *error);

#endif
