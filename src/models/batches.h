// The tokens of a text to train on: the end that is held out for validation, and batches of either part.
#ifndef WGF_MODELS_BATCHES_H
#define WGF_MODELS_BATCHES_H

#include "base/error.h"

typedef struct wgf_tokens {
    const int32_t *ids; // borrowed. If NULL, each of the bytes is a token
    const char *bytes;
    size_t count;
    size_t training, validation; // how many of them, as wgf_tokens_split decides
} wgf_tokens;

// Holds out `share` of the tokens, as far as that leaves a context to train on. Refuses a text shorter than one.
wgf_status wgf_tokens_split(wgf_tokens *tokens, uint32_t context, double share, wgf_error *error);

typedef struct wgf_batch {
    uint32_t rows, context;
    int32_t *ids, *labels; // [rows, context]. Past the end of the text, labels are WGF_NO_LABEL
} wgf_batch;

// Windows from anywhere in the training part, which depend on the seed and the step alone.
void wgf_tokens_training_batch(const wgf_tokens *tokens, uint64_t seed, uint64_t step, const wgf_batch *batch);

// Batch `index` of at most `most` that are spread evenly over the held-out part, always the same. Returns its count of
// labels, which is 0 past the last.
size_t wgf_tokens_validation_batch(const wgf_tokens *tokens, uint32_t index, uint32_t most, const wgf_batch *batch);

#endif
