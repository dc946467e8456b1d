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

// ---- bert_text.c: BertNormalizer and BertPreTokenizer

// All false leaves text as it is.
typedef struct wgf_normalizer {
    bool clean, split_ideographs, strip_accents, lowercase;
    bool compose; // NFC, in place of the others
} wgf_normalizer;

wgf_status wgf_bert_normalizer_read(const json_t *json, wgf_normalizer *normalizer, wgf_error *error);

// Replaces the contents of `normal`.
void wgf_normalize(const wgf_normalizer *normalizer, wgf_span text, wgf_text *normal);

// Takes the next word off the front of *text; an empty one at the end.
wgf_span wgf_bert_next_word(wgf_span *text);

// ---- nfc.c

// Appends the text in Unicode's Normalization Form C.
void wgf_compose(wgf_span text, wgf_text *normal);

// ---- wordpiece.c

// Checks that a model's vocabulary maps tokens to ids.
wgf_status wgf_vocab_check(json_t *vocab, int32_t *greatest_id, wgf_error *error);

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

// ---- byte_level.c

// Appends the characters that stand for `bytes` in a vocabulary.
void wgf_bytes_spell(wgf_span bytes, wgf_text *spelling);

// Appends the text that a token's bytes complete.
void wgf_bytes_decode(const char *token, wgf_partial_character *partial, wgf_text *text);

// ---- bpe.c

typedef struct wgf_bpe {
    json_t *vocab;
    int32_t byte_ids[UINT8_MAX + 1], greatest_id;
    struct wgf_merge *merges; // a hash table
    size_t slots;
    bool ignore_merges;     // for a word that is a token
    uint64_t missing_bytes; // left out so far

    // Scratch.
    wgf_text key;
    struct wgf_symbol *symbols;
    uint64_t *queue;
    size_t symbol_capacity, queued, queue_capacity;
} wgf_bpe;

// Start from {0}, and free the model even after a failure.
wgf_status wgf_bpe_read(const json_t *json, wgf_bpe *model, wgf_error *error);
void wgf_bpe_free(wgf_bpe *model);

// False if out of memory.
bool wgf_bpe_encode(wgf_bpe *model, wgf_span word, wgf_ids *ids);

// ---- splitter.c: Split, Digits and ByteLevel

enum { WGF_MAX_SPLITS = 8 };

typedef struct wgf_splitter {
    struct pcre2_real_code_8 *patterns[WGF_MAX_SPLITS];
    size_t count;
    bool is_byte_level, adds_space;
    size_t byte_level_at; // the count of patterns before ByteLevel's own

    // Scratch.
    struct pcre2_real_match_data_8 *match;
    struct pcre2_real_match_context_8 *limits;
    wgf_text spaced;
} wgf_splitter;

// Each adds a step to the splitter.
wgf_status wgf_split_read(const json_t *json, wgf_splitter *splitter, wgf_error *error);
wgf_status wgf_digits_read(const json_t *json, wgf_splitter *splitter, wgf_error *error);
wgf_status wgf_byte_level_read(const json_t *json, wgf_splitter *splitter, wgf_error *error);
void wgf_splitter_free(wgf_splitter *splitter);

// `text` must be valid UTF-8.
wgf_status wgf_split_and_encode(wgf_splitter *splitter, wgf_span text, wgf_bpe *model, wgf_ids *ids, wgf_error *error);

// ---- added_tokens.c

typedef struct wgf_added_token {
    wgf_text content;
    int32_t id;
    bool special, single_word;
    bool lstrip, rstrip; // it swallows the white space on that side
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

bool wgf_added_tokens_open_special(const wgf_added_tokens *tokens, wgf_span text);

// The text without its white space at that end.
wgf_span wgf_span_trim_start(wgf_span text);
wgf_span wgf_span_trim_end(wgf_span text);

// ---- post_processor.c

typedef struct wgf_post_processor {
    wgf_ids before, after;
} wgf_post_processor;

wgf_status wgf_template_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error);
wgf_status wgf_bert_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error);

#endif
