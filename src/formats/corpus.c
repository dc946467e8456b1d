#include "formats/corpus.h"

#include "base/sizes.h"
#include "formats/digest.h"
#include "formats/encoding.h"
#include "formats/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <wgflash/trainer.h>

enum { MAX_TEXT_BYTES = INT32_MAX, DOS_END_OF_FILE = 0x1A };

// ---- Reading

static void unify_line_ends(wgf_text *text) {
    size_t kept = 0;
    for (size_t at = 0; at < text->length; at++) {
        char byte = text->data[at];
        if (byte == '\r' && text->data[at + 1] == '\n') continue;
        text->data[kept++] = (char)(byte == '\r' ? '\n' : byte);
    }
    if (kept > 0 && text->data[kept - 1] == DOS_END_OF_FILE) kept--;
    if (text->data) text->data[kept] = '\0';
    text->length = kept;
}

wgf_status wgf_corpus_read(const char *path, wgf_corpus *corpus, wgf_error *error) {
    *corpus = (wgf_corpus){.vocab_size = UINT8_MAX + 1, .line_end = '\n'};
    wgf_text *text = &corpus->text;
    wgf_encoding encoding = {0};
    WGF_TRY(wgf_file_read_encoded(path, MAX_TEXT_BYTES, text, &encoding, error));
    unify_line_ends(text);
    WGF_TRY(wgf_blame(path, wgf_encoding_check(encoding, text->data, text->length, 1, error), error));
    corpus->text_bytes = corpus->training_tokens = text->length;
    corpus->text_digest = wgf_digest_bytes(0, text->data, text->length);
    return WGF_OK;
}

void wgf_corpus_free(wgf_corpus *corpus) {
    wgf_text_free(&corpus->text);
    free(corpus->ids.items);
}

static wgf_status encode(wgf_corpus *corpus, wgf_tokenizer *tokenizer, wgf_error *error) {
    wgf_ids *ids = &corpus->ids;
    corpus->vocab_size = wgf_tokenizer_id_count(tokenizer);
    WGF_TRY(wgf_tokenizer_prepare_decoding(tokenizer, corpus->vocab_size, error));
    WGF_TRY(wgf_tokenizer_encode_chat(tokenizer, "\n", 1, ids, error)); // which adds no special tokens
    corpus->line_end = ids->count > 0 ? ids->items[ids->count - 1] : -1;
    ids->count = 0;
    bool truncated = false;
    uint64_t missing_before = wgf_tokenizer_missing_bytes(tokenizer);
    WGF_TRY(wgf_tokenizer_encode(tokenizer, wgf_text_string(&corpus->text), corpus->text.length, UINT32_MAX, ids,
                                 &truncated, error));
    wgf_text_free(&corpus->text);
    corpus->missing_bytes = wgf_tokenizer_missing_bytes(tokenizer) - missing_before;
    corpus->training_tokens = ids->count;
    return WGF_OK;
}

wgf_status wgf_corpus_tokenize(wgf_corpus *corpus, json_t *tokenizer, wgf_error *error) {
    wgf_tokenizer *loaded = NULL;
    WGF_TRY(wgf_tokenizer_read(tokenizer, false, &loaded, error));
    wgf_status status = encode(corpus, loaded, error);
    wgf_tokenizer_free(loaded);
    return status;
}

wgf_status wgf_corpus_split(wgf_corpus *corpus, uint32_t context, double share, wgf_error *error) {
    size_t count = corpus->training_tokens;
    if (count < context) {
        return wgf_fail(error, WGF_INVALID, "the text has %zu tokens, which is shorter than one context of %" PRIu32,
                        count, context);
    }
    size_t spare = count > context ? count - context - 1 : 0; // the last token of a window needs a label
    size_t held_out = wgf_min((size_t)(share * (double)count), spare);
    corpus->validation_tokens = held_out >= 2 ? held_out : 0;
    corpus->training_tokens = count - corpus->validation_tokens;
    return WGF_OK;
}

// ---- Batches

static int32_t token_at(const wgf_corpus *corpus, size_t at) {
    return corpus->ids.count > 0 ? corpus->ids.items[at] : (uint8_t)corpus->text.data[at];
}

// Takes tokens from `start` on, and none from `end` on. Returns the count of labels.
static size_t fill_row(const wgf_corpus *corpus, size_t start, size_t end, const wgf_batch *batch, uint32_t row) {
    size_t labelled = 0;
    for (size_t i = 0; i < batch->context; i++) {
        size_t to = (size_t)row * batch->context + i;
        bool has_label = start + i + 1 < end;
        batch->ids[to] = start + i < end ? token_at(corpus, start + i) : 0;
        batch->labels[to] = has_label ? token_at(corpus, start + i + 1) : WGF_NO_LABEL;
        labelled += has_label;
    }
    return labelled;
}

void wgf_corpus_training_batch(const wgf_corpus *corpus, uint64_t seed, uint64_t step, const wgf_batch *batch) {
    size_t starts = wgf_max(corpus->training_tokens - batch->context, 1);
    uint64_t key = wgf_digest_word(wgf_digest_word(0, seed), step);
    for (uint32_t row = 0; row < batch->rows; row++)
        fill_row(corpus, wgf_digest_word(key, row) % starts, corpus->training_tokens, batch, row);
}

size_t wgf_corpus_validation_batch(const wgf_corpus *corpus, uint32_t index, uint32_t most, const wgf_batch *batch) {
    if (corpus->validation_tokens == 0) return 0;
    size_t end = corpus->training_tokens + corpus->validation_tokens;
    uint64_t windows = wgf_ceil_div(corpus->validation_tokens - 1, batch->context);
    uint64_t used = wgf_min(windows, (uint64_t)most * batch->rows);
    size_t labelled = 0;
    for (uint32_t row = 0; row < batch->rows; row++) {
        uint64_t number = (uint64_t)index * batch->rows + row;
        size_t start = number < used ? corpus->training_tokens + number * windows / used * batch->context : end;
        labelled += fill_row(corpus, start, end, batch, row);
    }
    return labelled;
}
