// The stages of tokenizer.h. Each reads its own part of the JSON, and may borrow from it.
#ifndef WGF_FORMATS_TOKENIZER_STAGES_H
#define WGF_FORMATS_TOKENIZER_STAGES_H

#include "base/array.h"
#include "base/text.h"
#include "formats/json.h"
#include "formats/tokenizer/tokenizer.h"

typedef struct wgf_span {
    const char *start;
    size_t length;
} wgf_span;

static inline wgf_span wgf_span_of(const wgf_text *text) {
    return (wgf_span){wgf_text_string(text), text->length};
}

static inline wgf_span wgf_span_from(wgf_span span, size_t offset) {
    return (wgf_span){span.start + offset, span.length - offset};
}

// False if out of memory.
static inline bool wgf_ids_add(wgf_ids *ids, int32_t id) {
    if (!WGF_RESERVE(ids->items, ids->capacity, ids->count + 1)) return false;
    ids->items[ids->count++] = id;
    return true;
}

// ---- bert_text.c: BertNormalizer and BertPreTokenizer

// All false leaves text as it is.
typedef struct wgf_normalizer {
    bool clean, split_ideographs, strip_accents, lowercase;
} wgf_normalizer;

wgf_status wgf_bert_normalizer_read(const json_t *json, wgf_normalizer *normalizer, wgf_error *error);

// Replaces the contents of `normal`.
void wgf_normalize(const wgf_normalizer *normalizer, wgf_span text, wgf_text *normal);

// Takes the next word off the front of *text; an empty one at the end.
wgf_span wgf_bert_next_word(wgf_span *text);

// ---- wordpiece.c

typedef struct wgf_wordpiece {
    json_t *vocab;
    const char *prefix; // of the pieces that do not start a word
    uint32_t longest_word;
    int32_t unknown_id, greatest_id;
    wgf_text key; // scratch
} wgf_wordpiece;

wgf_status wgf_wordpiece_read(const json_t *json, wgf_wordpiece *model, wgf_error *error);

// False if out of memory.
bool wgf_wordpiece_encode(wgf_wordpiece *model, wgf_span word, wgf_ids *ids);

// ---- added_tokens.c

typedef struct wgf_added_token {
    wgf_text content;
    int32_t id;
    bool single_word;
} wgf_added_token;

typedef struct wgf_added_tokens {
    wgf_added_token *items; // by first byte, then longest first
    size_t count, capacity;
    size_t first[UINT8_MAX + 2]; // the index of the first token that opens with each byte, or a later one
} wgf_added_tokens;

// Reads the tokens that are matched in normalized text; or in raw text, if `normalized` is false.
wgf_status wgf_added_tokens_read(const json_t *json, bool normalized, const wgf_normalizer *normalizer,
                                 wgf_added_tokens *tokens, wgf_error *error);
void wgf_added_tokens_free(wgf_added_tokens *tokens);

// Finds the leftmost and then longest token at or after `from`. With none, gives NULL and the length of the text.
const wgf_added_token *wgf_added_tokens_find(const wgf_added_tokens *tokens, wgf_span text, size_t from, size_t *at);

// ---- post_processor.c

typedef struct wgf_post_processor {
    wgf_ids before, after;
} wgf_post_processor;

wgf_status wgf_template_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error);
wgf_status wgf_bert_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error);

#endif
