// A text to train on: its tokens, the end that is held out for validation, and batches of either part.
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
    size_t training_tokens, validation_tokens;
} wgf_corpus;

// Free `corpus` even after a failure.
wgf_status wgf_corpus_read(const char *path, wgf_corpus *corpus, wgf_error *error);
void wgf_corpus_free(wgf_corpus *corpus);

// Takes the JSON of a tokenizer.json, and refuses one that text could not be generated with.
wgf_status wgf_corpus_tokenize(wgf_corpus *corpus, json_t *tokenizer, wgf_error *error);

// Holds out `share` of the tokens, as far as that leaves a context to train on. Refuses a text shorter than one.
wgf_status wgf_corpus_split(wgf_corpus *corpus, uint32_t context, double share, wgf_error *error);

typedef struct wgf_batch {
    uint32_t rows, context;
    int32_t *ids, *labels; // [rows, context]. Past the end of the text, labels are WGF_NO_LABEL
} wgf_batch;

// Windows from anywhere in the training part, which depend on the seed and the step alone.
void wgf_corpus_training_batch(const wgf_corpus *corpus, uint64_t seed, uint64_t step, const wgf_batch *batch);

// Batch `index` of at most `most` that are spread evenly over the held-out part, always the same. Returns its count of
// labels, which is 0 past the last.
size_t wgf_corpus_validation_batch(const wgf_corpus *corpus, uint32_t index, uint32_t most, const wgf_batch *batch);

#endif
