// A model's chat template, applied as transformers' apply_chat_template does with add_generation_prompt.
#ifndef WGF_FORMATS_CHAT_H
#define WGF_FORMATS_CHAT_H

#include "formats/model_files.h"

typedef struct wgf_chat wgf_chat;

// Reads chat_template.jinja, or else tokenizer_config.json's chat_template. Close *chat even after a failure.
wgf_status wgf_chat_open(const wgf_model_files *files, wgf_chat **chat, wgf_error *error);
void wgf_chat_close(wgf_chat *chat);

// Appends the prompt for one message of the user's. `system` may be NULL. Both are values to the template, never part
// of its source.
wgf_status wgf_chat_render(wgf_chat *chat, const char *system, const char *user, wgf_text *prompt, wgf_error *error);

#endif
