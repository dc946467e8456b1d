#include "formats/corpus.h"

#include "base/digest.h"
#include "formats/encoding.h"
#include "formats/file.h"

#include <stdlib.h>

enum { MAX_TEXT_BYTES = INT32_MAX, DOS_END_OF_FILE = 0x1A };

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
    corpus->text_bytes = corpus->token_count = text->length;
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
    corpus->token_count = ids->count;
    return WGF_OK;
}

wgf_status wgf_corpus_tokenize(wgf_corpus *corpus, json_t *tokenizer, wgf_error *error) {
    wgf_tokenizer *loaded = NULL;
    WGF_TRY(wgf_tokenizer_read(tokenizer, false, &loaded, error));
    wgf_status status = encode(corpus, loaded, error);
    wgf_tokenizer_free(loaded);
    return status;
}
