// Reading tokenizer.json: each stage goes to the reader of its type.
#include "formats/file.h"
#include "formats/tokenizer/pipeline.h"

#include <stdlib.h>
#include <string.h>

static wgf_status read_typed(const json_t *json, const char *stage, wgf_tokenizer *tokenizer, wgf_error *error);

static wgf_status read_wordpiece(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_wordpiece_read(json, &tokenizer->wordpiece, error);
}

static wgf_status read_bpe(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_bpe_read(json, &tokenizer->bpe, error);
}

static wgf_status read_bert_normalizer(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_bert_normalizer_read(json, &tokenizer->normalizer, error);
}

static wgf_status read_nfc(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    (void)json, (void)error;
    tokenizer->normalizer.compose = true;
    return WGF_OK;
}

static wgf_status read_bert_pre_tokenizer(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    (void)json, (void)error;
    tokenizer->splits_as_bert = true;
    return WGF_OK;
}

static wgf_status read_split(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_split_read(json, &tokenizer->splitter, error);
}

static wgf_status read_digits(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_digits_read(json, &tokenizer->splitter, error);
}

static wgf_status read_byte_level(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_byte_level_read(json, &tokenizer->splitter, error);
}

static wgf_status read_pre_tokenizers(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    const json_t *list = json_object_get(json, "pretokenizers");
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (tokenizer->splitter.is_byte_level)
            return wgf_fail(error, WGF_UNSUPPORTED, "wgflash supports ByteLevel only as the last of a Sequence");
        WGF_TRY(read_typed(json_array_get(list, i), "pre_tokenizer", tokenizer, error));
    }
    return WGF_OK;
}

static wgf_status read_template_processing(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_template_processing_read(json, &tokenizer->processor, error);
}

static wgf_status read_bert_processing(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    return wgf_bert_processing_read(json, &tokenizer->processor, error);
}

static wgf_status read_post_processors(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error) {
    const json_t *list = json_object_get(json, "processors");
    for (size_t i = 0; i < json_array_size(list); i++)
        WGF_TRY(read_typed(json_array_get(list, i), "post_processor", tokenizer, error));
    return WGF_OK;
}

// Every type of stage that is implemented. One with no reader has no setting that changes ids or text.
static const struct {
    const char *stage, *type;
    wgf_status (*read)(const json_t *json, wgf_tokenizer *tokenizer, wgf_error *error);
} stage_types[] = {
    {"model", "WordPiece", read_wordpiece},
    {"model", "BPE", read_bpe},
    {"normalizer", "BertNormalizer", read_bert_normalizer},
    {"normalizer", "NFC", read_nfc},
    {"pre_tokenizer", "BertPreTokenizer", read_bert_pre_tokenizer},
    {"pre_tokenizer", "ByteLevel", read_byte_level},
    {"pre_tokenizer", "Digits", read_digits},
    {"pre_tokenizer", "Split", read_split},
    {"pre_tokenizer", "Sequence", read_pre_tokenizers},
    {"post_processor", "TemplateProcessing", read_template_processing},
    {"post_processor", "BertProcessing", read_bert_processing},
    {"post_processor", "ByteLevel", NULL},
    {"post_processor", "Sequence", read_post_processors},
    {"decoder", "ByteLevel", NULL},
};

// Older files leave out the type of their model, which its members then give away.
static const char *type_of(const json_t *stage) {
    const char *type = json_string_value(json_object_get(stage, "type"));
    if (type) return type;
    if (json_object_get(stage, "max_input_chars_per_word")) return "WordPiece";
    if (json_object_get(stage, "merges")) return "BPE";
    return json_is_array(json_object_get(stage, "vocab")) ? "Unigram" : "";
}

static wgf_status read_typed(const json_t *json, const char *stage, wgf_tokenizer *tokenizer, wgf_error *error) {
    for (size_t i = 0; i < WGF_COUNT(stage_types); i++) {
        if (strcmp(stage_types[i].stage, stage) != 0 || strcmp(stage_types[i].type, type_of(json)) != 0) continue;
        wgf_status status = stage_types[i].read ? stage_types[i].read(json, tokenizer, error) : WGF_OK;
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

static wgf_status read_stage(wgf_tokenizer *tokenizer, const char *stage, bool required, wgf_error *error) {
    const json_t *json = json_object_get(tokenizer->json, stage);
    if (wgf_json_is_absent(json)) return required ? wgf_fail(error, WGF_INVALID, "%s is missing", stage) : WGF_OK;
    return read_typed(json, stage, tokenizer, error);
}

static wgf_status check_pairing(const wgf_tokenizer *tokenizer, wgf_error *error) {
    const wgf_splitter *splitter = &tokenizer->splitter;
    if (tokenizer->bpe.vocab && (tokenizer->splits_as_bert || !splitter->is_byte_level))
        return wgf_fail(error, WGF_UNSUPPORTED, "wgflash supports BPE only with the pre_tokenizer ByteLevel");
    if (!tokenizer->bpe.vocab && (!tokenizer->splits_as_bert || splitter->is_byte_level || splitter->count > 0))
        return wgf_fail(error, WGF_UNSUPPORTED, "wgflash supports WordPiece only with BertPreTokenizer");
    return WGF_OK;
}

static wgf_status read_stages(wgf_tokenizer *tokenizer, bool lowercase, wgf_error *error) {
    WGF_TRY(read_stage(tokenizer, "model", true, error));
    WGF_TRY(read_stage(tokenizer, "normalizer", false, error));
    WGF_TRY(read_stage(tokenizer, "pre_tokenizer", true, error));
    WGF_TRY(check_pairing(tokenizer, error));
    WGF_TRY(read_stage(tokenizer, "post_processor", false, error));
    if (lowercase && tokenizer->normalizer.compose)
        return wgf_fail(error, WGF_UNSUPPORTED, "wgflash does not support do_lower_case with the normalizer NFC");
    if (lowercase) tokenizer->normalizer.lowercase = true;
    const json_t *added = json_object_get(tokenizer->json, "added_tokens");
    WGF_TRY(wgf_added_tokens_read(added, false, &tokenizer->normalizer, &tokenizer->raw_tokens, error));
    return wgf_added_tokens_read(added, true, &tokenizer->normalizer, &tokenizer->normal_tokens, error);
}

wgf_status wgf_tokenizer_load(const char *path, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error) {
    *tokenizer = NULL;
    json_t *json = NULL;
    WGF_TRY(wgf_json_load(path, &json, error));
    wgf_status status = wgf_tokenizer_read(json, lowercase, tokenizer, error);
    json_decref(json);
    return wgf_blame(path, status, error);
}

wgf_status wgf_tokenizer_read(json_t *json, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error) {
    *tokenizer = NULL;
    wgf_tokenizer *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    made->json = json_incref(json);
    wgf_status status = read_stages(made, lowercase, error);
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
    wgf_splitter_free(&tokenizer->splitter);
    wgf_bpe_free(&tokenizer->bpe);
    free((void *)tokenizer->spellings);
    wgf_text_free(&tokenizer->normal);
    wgf_text_free(&tokenizer->unquoted);
    json_decref(tokenizer->json);
    free(tokenizer);
}

static int32_t greatest_of(const wgf_ids *ids, int32_t greatest) {
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] > greatest) greatest = ids->items[i];
    return greatest;
}

int32_t wgf_tokenizer_greatest_id(const wgf_tokenizer *tokenizer) {
    int32_t greatest = tokenizer->bpe.vocab ? tokenizer->bpe.greatest_id : tokenizer->wordpiece.greatest_id;
    return greatest_of(&tokenizer->processor.before, greatest_of(&tokenizer->processor.after, greatest));
}

static int32_t greatest_added(const wgf_added_tokens *tokens, int32_t greatest) {
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->items[i].id > greatest) greatest = tokens->items[i].id;
    return greatest;
}

uint32_t wgf_tokenizer_id_count(const wgf_tokenizer *tokenizer) {
    int32_t greatest = greatest_added(&tokenizer->raw_tokens, wgf_tokenizer_greatest_id(tokenizer));
    return (uint32_t)greatest_added(&tokenizer->normal_tokens, greatest) + 1;
}

uint32_t wgf_tokenizer_special_count(const wgf_tokenizer *tokenizer) {
    return (uint32_t)(tokenizer->processor.before.count + tokenizer->processor.after.count);
}

uint64_t wgf_tokenizer_missing_bytes(const wgf_tokenizer *tokenizer) {
    return tokenizer->bpe.missing_bytes;
}

static void list_added(const wgf_added_tokens *tokens, wgf_tokenizer *tokenizer) {
    for (size_t i = 0; i < tokens->count; i++) {
        const wgf_added_token *token = &tokens->items[i];
        if ((size_t)token->id < tokenizer->spelling_count)
            tokenizer->spellings[token->id] = token->special ? NULL : token->content.data;
    }
}

wgf_status wgf_tokenizer_prepare_decoding(wgf_tokenizer *tokenizer, uint32_t id_count, wgf_error *error) {
    if (!tokenizer->bpe.vocab)
        return wgf_fail(error, WGF_UNSUPPORTED, "model has type \"WordPiece\"; wgflash generates only with BPE");
    WGF_TRY(read_stage(tokenizer, "decoder", true, error));
    tokenizer->spellings = (const char **)calloc(id_count, sizeof *tokenizer->spellings);
    if (!tokenizer->spellings) return wgf_fail_memory(error);
    tokenizer->spelling_count = id_count;
    const char *spelling = NULL;
    json_t *id = NULL;
    json_object_foreach(tokenizer->bpe.vocab, spelling, id) {
        if (json_integer_value(id) < id_count) tokenizer->spellings[json_integer_value(id)] = spelling;
    }
    list_added(&tokenizer->raw_tokens, tokenizer);
    list_added(&tokenizer->normal_tokens, tokenizer);
    return WGF_OK;
}
