// Text to ids, and back.
#include "base/sizes.h"
#include "formats/tokenizer/pipeline.h"

#include <string.h>

// ---- Quoting. It has to outlast a chat template, so it is written into the text, with two noncharacters

static const char quote_mark[] = "\xEF\xBF\xBF";   // U+FFFF: a special token that follows is text
static const char literal_mark[] = "\xEF\xBF\xBE"; // U+FFFE: the quote mark before was in the text itself
enum { MARK_BYTES = sizeof quote_mark - 1 };

static bool has_mark(wgf_span text, size_t at, const char *mark) {
    return at + MARK_BYTES <= text.length && memcmp(text.start + at, mark, MARK_BYTES) == 0;
}

void wgf_tokenizer_quote(wgf_tokenizer *tokenizer, const char *text, size_t length, wgf_text *quoted) {
    // Normalizing could otherwise make a special token later.
    wgf_normalize(&tokenizer->normalizer, (wgf_span){text, length}, &tokenizer->normal);
    if (tokenizer->normal.failed) quoted->failed = true;
    wgf_span normal = wgf_span_of(&tokenizer->normal);
    for (size_t at = 0; at < normal.length; at++) {
        if (wgf_added_tokens_open_special(&tokenizer->raw_tokens, wgf_span_from(normal, at)) ||
            wgf_added_tokens_open_special(&tokenizer->normal_tokens, wgf_span_from(normal, at)))
            wgf_text_append(quoted, quote_mark, MARK_BYTES);
        wgf_text_append(quoted, normal.start + at, 1);
        if (at + 1 >= MARK_BYTES && has_mark(normal, at + 1 - MARK_BYTES, quote_mark))
            wgf_text_append(quoted, literal_mark, MARK_BYTES);
    }
}

static void unquote(wgf_span text, wgf_text *plain) {
    wgf_text_clear(plain);
    for (size_t at = 0; at < text.length;) {
        if (!has_mark(text, at, quote_mark)) {
            wgf_text_append(plain, text.start + at++, 1);
            continue;
        }
        bool is_literal = has_mark(text, at + MARK_BYTES, literal_mark);
        if (is_literal) wgf_text_append(plain, quote_mark, MARK_BYTES);
        at += is_literal ? 2 * MARK_BYTES : MARK_BYTES;
    }
}

// ---- Encoding

typedef struct encoding {
    wgf_tokenizer *tokenizer;
    bool is_quoted;
    size_t enough; // work may stop once `ids` holds more
    wgf_ids *ids;
    wgf_error *error;
} encoding;

typedef wgf_status (*encode_fn)(const encoding *job, wgf_span text);

static const wgf_added_token *find_unquoted(const encoding *job, const wgf_added_tokens *tokens, wgf_span text,
                                            size_t from, size_t *at) {
    const wgf_added_token *token = wgf_added_tokens_find(tokens, text, from, at);
    while (token && token->special && job->is_quoted && *at >= MARK_BYTES &&
           has_mark(text, *at - MARK_BYTES, quote_mark))
        token = wgf_added_tokens_find(tokens, text, *at + 1, at);
    return token;
}

static wgf_status encode_around(const encoding *job, const wgf_added_tokens *tokens, encode_fn encode_between,
                                wgf_span text) {
    for (size_t from = 0; from < text.length && job->ids->count <= job->enough;) {
        size_t at = 0;
        const wgf_added_token *token = find_unquoted(job, tokens, text, from, &at);
        wgf_span before = {text.start + from, at - from};
        WGF_TRY(encode_between(job, token && token->lstrip ? wgf_span_trim_end(before) : before));
        if (!token) break;
        if (!wgf_ids_add(job->ids, token->id)) return wgf_fail_memory(job->error);
        from = at + token->content.length;
        if (token->rstrip) from = text.length - wgf_span_trim_start(wgf_span_from(text, from)).length;
    }
    return WGF_OK;
}

static wgf_status encode_words(const encoding *job, wgf_span text) {
    wgf_tokenizer *tokenizer = job->tokenizer;
    if (job->is_quoted) {
        unquote(text, &tokenizer->unquoted);
        if (tokenizer->unquoted.failed) return wgf_fail_memory(job->error);
        text = wgf_span_of(&tokenizer->unquoted);
    }
    if (!tokenizer->splits_as_bert)
        return wgf_split_and_encode(&tokenizer->splitter, text, &tokenizer->bpe, job->ids, job->error);
    while (text.length > 0 && job->ids->count <= job->enough) {
        wgf_span word = wgf_bert_next_word(&text);
        if (word.length > 0 && !wgf_wordpiece_encode(&tokenizer->wordpiece, word, job->ids))
            return wgf_fail_memory(job->error);
    }
    return WGF_OK;
}

// Normalizing also makes the text valid UTF-8, on which the splitter relies.
static wgf_status encode_raw(const encoding *job, wgf_span text) {
    wgf_tokenizer *tokenizer = job->tokenizer;
    wgf_normalize(&tokenizer->normalizer, text, &tokenizer->normal);
    if (tokenizer->normal.failed) return wgf_fail_memory(job->error);
    return encode_around(job, &tokenizer->normal_tokens, encode_words, wgf_span_of(&tokenizer->normal));
}

bool wgf_ids_add(wgf_ids *ids, int32_t id) {
    if (!WGF_RESERVE(ids->items, ids->capacity, ids->count + 1)) return false;
    ids->items[ids->count++] = id;
    return true;
}

bool wgf_ids_append(wgf_ids *ids, const wgf_ids *more) {
    for (size_t i = 0; i < more->count; i++)
        if (!wgf_ids_add(ids, more->items[i])) return false;
    return true;
}

wgf_status wgf_tokenizer_encode(wgf_tokenizer *tokenizer, const char *text, size_t length, uint32_t limit, wgf_ids *ids,
                                bool *truncated, wgf_error *error) {
    const wgf_post_processor *processor = &tokenizer->processor;
    encoding job = {tokenizer, .enough = ids->count + limit - processor->after.count, .ids = ids, .error = error};
    if (!wgf_ids_append(ids, &processor->before)) return wgf_fail_memory(error);
    WGF_TRY(encode_around(&job, &tokenizer->raw_tokens, encode_raw, (wgf_span){text, length}));
    *truncated = ids->count > job.enough;
    ids->count = wgf_min(ids->count, job.enough);
    return wgf_ids_append(ids, &processor->after) ? WGF_OK : wgf_fail_memory(error);
}

wgf_status wgf_tokenizer_encode_chat(wgf_tokenizer *tokenizer, const char *text, size_t length, wgf_ids *ids,
                                     wgf_error *error) {
    encoding job = {tokenizer, .is_quoted = true, .enough = SIZE_MAX, .ids = ids, .error = error};
    return encode_around(&job, &tokenizer->raw_tokens, encode_raw, (wgf_span){text, length});
}

// ---- Decoding

void wgf_tokenizer_decode(const wgf_tokenizer *tokenizer, int32_t id, wgf_partial_character *partial, wgf_text *text) {
    const char *spelling = id >= 0 && (size_t)id < tokenizer->spelling_count ? tokenizer->spellings[id] : NULL;
    if (spelling) wgf_bytes_decode(spelling, partial, text);
}
