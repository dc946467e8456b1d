// A sentence-transformers model, or a plain BERT: all that its folder says, apart from the weights.
#ifndef WGF_FORMATS_SENTENCE_MODEL_H
#define WGF_FORMATS_SENTENCE_MODEL_H

#include "formats/model_files.h"
#include "formats/tokenizer/tokenizer.h"

typedef struct wgf_sentence_model {
    wgf_model_files files;
    wgf_text transformer; // the subfolder with the weights; usually empty
    wgf_encoder_config config;
    wgf_tokenizer *tokenizer;
    uint32_t max_length; // tokens

    // What goes before each text; and in a search, before the query and before each document.
    wgf_text default_prompt, query_prompt, document_prompt;
    bool pools_prompt; // if not, the model can take no prompt: wgflash pools over all tokens
} wgf_sentence_model;

// Refuses what wgflash cannot run, without fetching any weights. Close `model` even after a failure.
wgf_status wgf_sentence_model_open(const char *name, wgf_sentence_model *model, wgf_error *error);
void wgf_sentence_model_close(wgf_sentence_model *model);

#endif
