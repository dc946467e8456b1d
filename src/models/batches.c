#include "models/batches.h"

#include "base/digest.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <stdbool.h>
#include <wgflash/trainer.h>

wgf_status wgf_tokens_split(wgf_tokens *tokens, uint32_t context, double share, wgf_error *error) {
    size_t count = tokens->count;
    if (count < context) {
        return wgf_fail(error, WGF_INVALID, "the text has %zu tokens, which is shorter than one context of %" PRIu32,
                        count, context);
    }
    size_t spare = count > context ? count - context - 1 : 0; // the last token of a window needs a label
    size_t held_out = wgf_min((size_t)(share * (double)count), spare);
    tokens->validation = held_out >= 2 ? held_out : 0;
    tokens->training = count - tokens->validation;
    return WGF_OK;
}

static int32_t token_at(const wgf_tokens *tokens, size_t at) {
    return tokens->ids ? tokens->ids[at] : (uint8_t)tokens->bytes[at];
}

// Takes tokens from `start` on, and none from `end` on. Returns the count of labels.
static size_t fill_row(const wgf_tokens *tokens, size_t start, size_t end, const wgf_batch *batch, uint32_t row) {
    size_t labelled = 0;
    for (size_t i = 0; i < batch->context; i++) {
        size_t to = (size_t)row * batch->context + i;
        bool has_label = start + i + 1 < end;
        batch->ids[to] = start + i < end ? token_at(tokens, start + i) : 0;
        batch->labels[to] = has_label ? token_at(tokens, start + i + 1) : WGF_NO_LABEL;
        labelled += has_label;
    }
    return labelled;
}

void wgf_tokens_training_batch(const wgf_tokens *tokens, uint64_t seed, uint64_t step, const wgf_batch *batch) {
    size_t starts = wgf_max(tokens->training - batch->context, 1);
    uint64_t key = wgf_digest_word(wgf_digest_word(0, seed), step);
    for (uint32_t row = 0; row < batch->rows; row++)
        fill_row(tokens, wgf_digest_word(key, row) % starts, tokens->training, batch, row);
}

size_t wgf_tokens_validation_batch(const wgf_tokens *tokens, uint32_t index, uint32_t most, const wgf_batch *batch) {
    if (tokens->validation == 0) return 0;
    size_t end = tokens->training + tokens->validation;
    uint64_t windows = wgf_ceil_div(tokens->validation - 1, batch->context);
    uint64_t used = wgf_min(windows, (uint64_t)most * batch->rows);
    size_t labelled = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        uint64_t number = (uint64_t)index * batch->rows + row;
        size_t start = number < used ? tokens->training + number * windows / used * batch->context : end;
        labelled += fill_row(tokens, start, end, batch, row);
    }
    return labelled;
}
