// A tokenizer's stages together: load.c fills this in, and tokenizer.c runs it.
#ifndef WGF_FORMATS_TOKENIZER_PIPELINE_H
#define WGF_FORMATS_TOKENIZER_PIPELINE_H

#include "formats/tokenizer/stages.h"

struct wgf_tokenizer {
    json_t *json;
    wgf_added_tokens raw_tokens, normal_tokens;
    wgf_normalizer normalizer;
    wgf_post_processor processor;

    // Either BERT's words and WordPiece, or a splitter and BPE.
    bool splits_as_bert;
    wgf_wordpiece wordpiece;
    wgf_splitter splitter;
    wgf_bpe bpe;

    const char **spellings; // by id, once decoding is prepared. NULL for a special token, or for no token
    size_t spelling_count;
    wgf_text normal, unquoted; // scratch
};

#endif
