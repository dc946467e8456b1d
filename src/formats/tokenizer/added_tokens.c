// Tokens such as [MASK], which are found in the text before it is split into words.
#include "formats/encoding.h"
#include "formats/tokenizer/stages.h"
#include "formats/tokenizer/unicode.h"

#include <stdlib.h>
#include <string.h>

static uint8_t first_byte(const wgf_added_token *token) {
    return (uint8_t)token->content.data[0];
}

static int compare(const void *left, const void *right) {
    const wgf_added_token *a = left;
    const wgf_added_token *b = right;
    if (first_byte(a) != first_byte(b)) return first_byte(a) - first_byte(b);
    return (a->content.length < b->content.length) - (a->content.length > b->content.length);
}

static wgf_status read_token(const json_t *json, bool normalized, const wgf_normalizer *normalizer,
                             wgf_added_tokens *tokens, wgf_error *error) {
    const json_t *content = json_object_get(json, "content");
    const json_t *id = json_object_get(json, "id");
    if (!json_is_string(content)) return wgf_json_refuse("content", content, "a string", error);
    if (!wgf_json_is_count(id)) return wgf_json_refuse("id", id, "a whole number", error);
    wgf_added_token token = {.id = (int32_t)json_integer_value(id)};
    bool is_normalized = false;
    WGF_TRY(wgf_json_flag(json, "normalized", &is_normalized, error));
    WGF_TRY(wgf_json_flag(json, "single_word", &token.single_word, error));
    WGF_TRY(wgf_json_flag(json, "special", &token.special, error));
    WGF_TRY(wgf_json_flag(json, "lstrip", &token.lstrip, error));
    WGF_TRY(wgf_json_flag(json, "rstrip", &token.rstrip, error));
    if (is_normalized != normalized) return WGF_OK;
    if (!WGF_RESERVE(tokens->items, tokens->capacity, tokens->count + 1)) return wgf_fail_memory(error);
    wgf_span text = {json_string_value(content), json_string_length(content)};
    wgf_normalize(normalized ? normalizer : &(wgf_normalizer){0}, text, &token.content);
    if (token.content.length > 0) tokens->items[tokens->count++] = token;
    return token.content.failed ? wgf_fail_memory(error) : WGF_OK;
}

wgf_status wgf_added_tokens_read(const json_t *json, bool normalized, const wgf_normalizer *normalizer,
                                 wgf_added_tokens *tokens, wgf_error *error) {
    if (!wgf_json_is_absent(json) && !json_is_array(json))
        return wgf_json_refuse("added_tokens", json, "a list", error);
    for (size_t i = 0; i < json_array_size(json); i++) {
        wgf_status status = read_token(json_array_get(json, i), normalized, normalizer, tokens, error);
        if (status != WGF_OK) return wgf_fail(error, status, "added_tokens[%zu]: %s", i, error->message);
    }
    if (tokens->count > 0) qsort(tokens->items, tokens->count, sizeof *tokens->items, compare);
    size_t index = 0;
    for (size_t byte = 0; byte < WGF_COUNT(tokens->first); byte++) {
        while (index < tokens->count && first_byte(&tokens->items[index]) < byte)
            index++;
        tokens->first[byte] = index;
    }
    return WGF_OK;
}

void wgf_added_tokens_free(wgf_added_tokens *tokens) {
    for (size_t i = 0; i < tokens->count; i++)
        wgf_text_free(&tokens->items[i].content);
    free(tokens->items);
}

// The character that holds the byte at `at`.
static int32_t character_at(wgf_span text, size_t at) {
    while (at > 0 && wgf_utf8_continues(text.start[at]))
        at--;
    return wgf_utf8_next(text.start, text.length, &at);
}

static bool is_in_word(wgf_span text, size_t at) {
    return wgf_is_word_character(character_at(text, at));
}

wgf_span wgf_span_trim_start(wgf_span text) {
    size_t start = 0;
    while (start < text.length && wgf_is_space(character_at(text, start)))
        start++;
    return wgf_span_from(text, start);
}

wgf_span wgf_span_trim_end(wgf_span text) {
    size_t length = text.length;
    while (length > 0 && wgf_is_space(character_at(text, length - 1)))
        length--;
    return (wgf_span){text.start, length};
}

static const wgf_added_token *longest_at(const wgf_added_tokens *tokens, wgf_span text) {
    uint8_t byte = (uint8_t)text.start[0];
    for (size_t i = tokens->first[byte]; i < tokens->first[byte + 1]; i++) {
        const wgf_text *content = &tokens->items[i].content;
        if (content->length <= text.length && memcmp(content->data, text.start, content->length) == 0)
            return &tokens->items[i];
    }
    return NULL;
}

bool wgf_added_tokens_open_special(const wgf_added_tokens *tokens, wgf_span text) {
    const wgf_added_token *token = longest_at(tokens, text);
    return token && token->special;
}

const wgf_added_token *wgf_added_tokens_find(const wgf_added_tokens *tokens, wgf_span text, size_t from, size_t *at) {
    for (*at = from; *at < text.length;) {
        const wgf_added_token *token = longest_at(tokens, wgf_span_from(text, *at));
        size_t end = *at + (token ? token->content.length : 1);
        if (token && !token->single_word) return token;
        if (token && !(*at > 0 && is_in_word(text, *at - 1)) && !(end < text.length && is_in_word(text, end)))
            return token;
        *at = end;
    }
    return NULL;
}
