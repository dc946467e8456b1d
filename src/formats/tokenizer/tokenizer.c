#include "base/sizes.h"
#include "formats/file.h"
#include "formats/tokenizer/stages.h"

#include <stdlib.h>
#include <string.h>

struct wgf_tokenizer {
    json_t *json;
    wgf_added_tokens raw_tokens, normal_tokens;
    wgf_normalizer normalizer;
    wgf_post_processor processor;
    wgf_wordpiece wordpiece;
    wgf_text normal; // scratch

    // The pre-tokenizer and the model, as their types chose them.
    wgf_span (*next_word)(wgf_span *text);
    bool (*encode_word)(wgf_tokenizer *tokenizer, wgf_span word, wgf_ids *ids);
    int32_t greatest_id;
};

// ---- Loading

static bool encode_wordpiece(wgf_tokenizer *tokenizer, wgf_span word, wgf_ids *ids) {
    return wgf_wordpiece_encode(&tokenizer->wordpiece, word, ids);
}

static wgf_status read_wordpiece(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    WGF_TRY(wgf_wordpiece_read(json, &tokenizer->wordpiece, error));
    tokenizer->encode_word = encode_wordpiece;
    tokenizer->greatest_id = tokenizer->wordpiece.greatest_id;
    return WGF_OK;
}

static wgf_status read_bert_normalizer(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_bert_normalizer_read(json, &tokenizer->normalizer, error);
}

static wgf_status read_bert_pre_tokenizer(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    (void)json, (void)error;
    tokenizer->next_word = wgf_bert_next_word;
    return WGF_OK;
}

static wgf_status read_template_processing(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_template_processing_read(json, &tokenizer->processor, error);
}

static wgf_status read_bert_processing(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_bert_processing_read(json, &tokenizer->processor, error);
}

// Every type of stage that is implemented.
static const struct {
    const char *stage, *type;
    wgf_status (*read)(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error);
} stage_types[] = {
    {"model", "WordPiece", read_wordpiece},
    {"normalizer", "BertNormalizer", read_bert_normalizer},
    {"pre_tokenizer", "BertPreTokenizer", read_bert_pre_tokenizer},
    {"post_processor", "TemplateProcessing", read_template_processing},
    {"post_processor", "BertProcessing", read_bert_processing},
};

// Older files leave out the type of their model, which its members then give away.
static const char *type_of(const json_t *stage) {
    const char *type = json_string_value(json_object_get(stage, "type"));
    if (type) return type;
    if (json_object_get(stage, "max_input_chars_per_word")) return "WordPiece";
    if (json_object_get(stage, "merges")) return "BPE";
    return json_is_array(json_object_get(stage, "vocab")) ? "Unigram" : "";
}

static wgf_status read_stage(wgf_tokenizer *tokenizer, const char *stage, bool required, wgf_error *error) {
    const json_t *json = json_object_get(tokenizer->json, stage);
    if (wgf_json_is_absent(json)) return required ? wgf_fail(error, WGF_INVALID, "%s is missing", stage) : WGF_OK;
    for (size_t i = 0; i < WGF_COUNT(stage_types); i++) {
        if (strcmp(stage_types[i].stage, stage) != 0 || strcmp(stage_types[i].type, type_of(json)) != 0) continue;
        wgf_status status = stage_types[i].read(json, tokenizer, error);
        return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "%s: %s", stage, error->message);
    }
    wgf_text known = {0};
    for (size_t i = 0; i < WGF_COUNT(stage_types); i++)
        if (strcmp(stage_types[i].stage, stage) == 0) wgf_text_list(&known, stage_types[i].type);
    wgf_error_set(error, WGF_UNSUPPORTED, "%s has type \"%.100s\"; wgflash supports only %s", stage, type_of(json),
                  wgf_text_string(&known));
    wgf_text_free(&known);
    return WGF_UNSUPPORTED;
}

static wgf_status read_stages(wgf_tokenizer *tokenizer, bool lowercase, wgf_error *error) {
    WGF_TRY(read_stage(tokenizer, "model", true, error));
    WGF_TRY(read_stage(tokenizer, "normalizer", false, error));
    WGF_TRY(read_stage(tokenizer, "pre_tokenizer", true, error));
    WGF_TRY(read_stage(tokenizer, "post_processor", false, error));
    if (lowercase) tokenizer->normalizer.lowercase = true;
    const json_t *added = json_object_get(tokenizer->json, "added_tokens");
    WGF_TRY(wgf_added_tokens_read(added, false, &tokenizer->normalizer, &tokenizer->raw_tokens, error));
    return wgf_added_tokens_read(added, true, &tokenizer->normalizer, &tokenizer->normal_tokens, error);
}

wgf_status wgf_tokenizer_load(const char *path, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error) {
    *tokenizer = NULL;
    wgf_tokenizer *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    wgf_status status = wgf_json_load(path, &made->json, error);
    if (status == WGF_OK) status = wgf_blame(path, read_stages(made, lowercase, error), error);
    if (status != WGF_OK) {
        wgf_tokenizer_free(made);
        return status;
    }
    *tokenizer = made;
    return WGF_OK;
}

void wgf_tokenizer_free(wgf_tokenizer *tokenizer) {
    if (!tokenizer) return;
    wgf_added_tokens_free(&tokenizer->raw_tokens);
    wgf_added_tokens_free(&tokenizer->normal_tokens);
    free(tokenizer->processor.before.items);
    free(tokenizer->processor.after.items);
    wgf_text_free(&tokenizer->wordpiece.key);
    wgf_text_free(&tokenizer->normal);
    json_decref(tokenizer->json);
    free(tokenizer);
}

static int32_t greatest_of(const wgf_ids *ids, int32_t greatest) {
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] > greatest) greatest = ids->items[i];
    return greatest;
}

int32_t wgf_tokenizer_greatest_id(const wgf_tokenizer *tokenizer) {
    return greatest_of(&tokenizer->processor.before, greatest_of(&tokenizer->processor.after, tokenizer->greatest_id));
}

uint32_t wgf_tokenizer_special_count(const wgf_tokenizer *tokenizer) {
    return (uint32_t)(tokenizer->processor.before.count + tokenizer->processor.after.count);
}

// ---- Encoding. These stop once `ids` holds more than `enough`, and give false if out of memory

typedef bool (*encode_fn)(wgf_tokenizer *tokenizer, wgf_span text, size_t enough, wgf_ids *ids);

static bool encode_around(const wgf_added_tokens *tokens, encode_fn encode_between, wgf_tokenizer *tokenizer,
                          wgf_span text, size_t enough, wgf_ids *ids) {
    for (size_t from = 0; from < text.length && ids->count <= enough;) {
        size_t at = 0;
        const wgf_added_token *token = wgf_added_tokens_find(tokens, text, from, &at);
        if (!encode_between(tokenizer, (wgf_span){text.start + from, at - from}, enough, ids)) return false;
        if (!token) break;
        if (!wgf_ids_add(ids, token->id)) return false;
        from = at + token->content.length;
    }
    return true;
}

static bool encode_words(wgf_tokenizer *tokenizer, wgf_span text, size_t enough, wgf_ids *ids) {
    while (text.length > 0 && ids->count <= enough) {
        wgf_span word = tokenizer->next_word(&text);
        if (word.length > 0 && !tokenizer->encode_word(tokenizer, word, ids)) return false;
    }
    return true;
}

static bool encode_raw(wgf_tokenizer *tokenizer, wgf_span text, size_t enough, wgf_ids *ids) {
    wgf_normalize(&tokenizer->normalizer, text, &tokenizer->normal);
    return !tokenizer->normal.failed && encode_around(&tokenizer->normal_tokens, encode_words, tokenizer,
                                                      wgf_span_of(&tokenizer->normal), enough, ids);
}

bool wgf_ids_append(wgf_ids *ids, const wgf_ids *more) {
    for (size_t i = 0; i < more->count; i++)
        if (!wgf_ids_add(ids, more->items[i])) return false;
    return true;
}

wgf_status wgf_tokenizer_encode(wgf_tokenizer *tokenizer, const char *text, size_t length, uint32_t limit, wgf_ids *ids,
                                bool *truncated, wgf_error *error) {
    const wgf_post_processor *processor = &tokenizer->processor;
    size_t enough = ids->count + limit - processor->after.count;
    if (!wgf_ids_append(ids, &processor->before) ||
        !encode_around(&tokenizer->raw_tokens, encode_raw, tokenizer, (wgf_span){text, length}, enough, ids))
        return wgf_fail_memory(error);
    *truncated = ids->count > enough;
    ids->count = wgf_min(ids->count, enough);
    return wgf_ids_append(ids, &processor->after) ? WGF_OK : wgf_fail_memory(error);
}
