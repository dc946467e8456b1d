// A text to train on, and its tokens.
#ifndef WGF_FORMATS_CORPUS_H
#define WGF_FORMATS_CORPUS_H

#include "formats/tokenizer/tokenizer.h"

typedef struct wgf_corpus {
    // UTF-8 whose lines end in LF, however the file was saved. Without a tokenizer, its bytes are the tokens.
    wgf_text text;
    uint64_t text_bytes, text_digest;

    wgf_ids ids;            // with a tokenizer, in place of the text
    uint64_t missing_bytes; // that it has no token for
    uint32_t vocab_size;
    int32_t line_end; // the id of a line feed; negative if there is none
    size_t token_count;
} wgf_corpus;

// Free `corpus` even after a failure.
wgf_status wgf_corpus_read(const char *path, wgf_corpus *corpus, wgf_error *error);
void wgf_corpus_free(wgf_corpus *corpus);

// Takes the JSON of a tokenizer.json, and refuses one that text could not be generated with.
wgf_status wgf_corpus_tokenize(wgf_corpus *corpus, json_t *tokenizer, wgf_error *error);

#endif
