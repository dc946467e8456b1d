// WordPiece: a word is cut greedily into the longest pieces of the vocabulary, or is unknown as a whole.
#include "formats/encoding.h"
#include "formats/tokenizer/stages.h"

#include <string.h>

wgf_status wgf_vocab_check(json_t *vocab, int32_t *greatest_id, wgf_error *error) {
    if (!json_is_object(vocab)) return wgf_json_refuse("vocab", vocab, "an object", error);
    const char *piece = NULL;
    json_t *id = NULL;
    json_object_foreach(vocab, piece, id) {
        if (!wgf_json_is_count(id)) return wgf_json_refuse(piece, id, "an id, as it is in vocab", error);
        if (json_integer_value(id) > *greatest_id) *greatest_id = (int32_t)json_integer_value(id);
    }
    return WGF_OK;
}

wgf_status wgf_wordpiece_read(const json_t *json, wgf_wordpiece *model, wgf_error *error) {
    *model = (wgf_wordpiece){.vocab = json_object_get(json, "vocab"), .prefix = "##", .longest_word = 100};
    const char *unknown = "[UNK]";
    WGF_TRY(wgf_json_text(json, "unk_token", &unknown, error));
    WGF_TRY(wgf_json_text(json, "continuing_subword_prefix", &model->prefix, error));
    WGF_TRY(wgf_json_count(json, "max_input_chars_per_word", &model->longest_word, error));
    WGF_TRY(wgf_vocab_check(model->vocab, &model->greatest_id, error));
    const json_t *id = json_object_get(model->vocab, unknown);
    if (!id) return wgf_fail(error, WGF_INVALID, "unk_token is \"%.100s\", which is not in vocab", unknown);
    model->unknown_id = (int32_t)json_integer_value(id);
    return WGF_OK;
}

static size_t character_count(wgf_span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += !wgf_utf8_continues(text.start[i]);
    return count;
}

// The length of the longest piece that opens `rest`, or 0.
static size_t longest_piece(wgf_wordpiece *model, const char *prefix, wgf_span rest, int32_t *id) {
    size_t skip = strlen(prefix);
    wgf_text_clear(&model->key);
    wgf_text_append(&model->key, prefix, skip);
    wgf_text_append(&model->key, rest.start, rest.length);
    for (size_t length = rest.length; length > 0 && !model->key.failed; length--) {
        if (length < rest.length && wgf_utf8_continues(rest.start[length])) continue;
        model->key.data[skip + length] = '\0';
        const json_t *found = json_object_get(model->vocab, model->key.data);
        if (!found) continue;
        *id = (int32_t)json_integer_value(found);
        return length;
    }
    return 0;
}

bool wgf_wordpiece_encode(wgf_wordpiece *model, wgf_span word, wgf_ids *ids) {
    size_t first = ids->count;
    bool known = character_count(word) <= model->longest_word && !memchr(word.start, '\0', word.length);
    for (const char *prefix = ""; known && word.length > 0; prefix = model->prefix) {
        int32_t id = 0;
        size_t length = longest_piece(model, prefix, word, &id);
        known = length > 0;
        if (!wgf_ids_add(ids, id)) return false;
        word = wgf_span_from(word, length);
    }
    if (known) return true;
    ids->count = first;
    return !model->key.failed && wgf_ids_add(ids, model->unknown_id);
}
