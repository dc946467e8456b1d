// GPT-2's alphabet, in which a vocabulary spells any bytes with visible characters; and the way back to text.
#include "formats/encoding.h"
#include "formats/tokenizer/stages.h"

#include <string.h>

enum { REPLACEMENT = 0xFFFD };

// The bytes that Latin-1 does not show, and the characters that stand for them. Any other byte stands for itself.
static const struct {
    int32_t first, last, stand_in;
} hidden[] = {{0x00, 0x20, 0x100}, {0x7F, 0xA0, 0x121}, {0xAD, 0xAD, 0x143}};

static int32_t character_of(int32_t byte) {
    for (size_t i = 0; i < WGF_COUNT(hidden); i++)
        if (byte >= hidden[i].first && byte <= hidden[i].last) return byte - hidden[i].first + hidden[i].stand_in;
    return byte;
}

// -1 for a character outside the alphabet.
static int32_t byte_of(int32_t character) {
    for (size_t i = 0; i < WGF_COUNT(hidden); i++) {
        int32_t byte = character - hidden[i].stand_in + hidden[i].first;
        if (byte >= hidden[i].first && byte <= hidden[i].last) return byte;
    }
    return character <= UINT8_MAX && character_of(character) == character ? character : -1;
}

void wgf_bytes_spell(wgf_span bytes, wgf_text *spelling) {
    for (size_t i = 0; i < bytes.length; i++)
        wgf_utf8_append(spelling, character_of((uint8_t)bytes.start[i]));
}

json_t *wgf_tokenizer_of_bytes(void) {
    json_t *vocab = json_object();
    wgf_text spelling = {0};
    int failed = 0;
    for (int32_t byte = 0; byte <= UINT8_MAX; byte++) {
        wgf_text_clear(&spelling);
        wgf_utf8_append(&spelling, character_of(byte));
        failed |= json_object_set_new(vocab, wgf_text_string(&spelling), json_integer(byte)) | spelling.failed;
    }
    wgf_text_free(&spelling);
    json_t *stage = json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets", false,
                              "use_regex", false);
    json_t *whole = failed ? NULL
                           : json_pack("{ss s[] sO sO s{ss sO s[]}}", "version", "1.0", "added_tokens", "pre_tokenizer",
                                       stage, "decoder", stage, "model", "type", "BPE", "vocab", vocab, "merges");
    json_decref(stage);
    json_decref(vocab);
    return whole;
}

// ---- Decoding

static size_t character_size(uint8_t first) {
    if (first < 0x80) return 1;
    if (first < 0xC2 || first > 0xF4) return 0;
    return 2U + (first >= 0xE0) + (first >= 0xF0);
}

// The second byte rules out overlong forms, surrogates, and what lies beyond U+10FFFF.
static bool may_follow(const wgf_partial_character *partial, uint8_t byte) {
    uint8_t first = partial->length == 1 ? partial->bytes[0] : 0;
    uint8_t least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80;
    uint8_t most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
    return byte >= least && byte <= most;
}

void wgf_partial_character_end(wgf_partial_character *partial, wgf_text *text) {
    if (partial->length > 0) wgf_utf8_append(text, REPLACEMENT);
    partial->length = 0;
}

static void add_byte(wgf_partial_character *partial, uint8_t byte, wgf_text *text) {
    if (!may_follow(partial, byte)) wgf_partial_character_end(partial, text);
    partial->bytes[partial->length++] = byte;
    size_t size = character_size(partial->bytes[0]);
    if (size == 0) wgf_partial_character_end(partial, text);
    if (partial->length < size) return;
    wgf_text_append(text, partial->bytes, partial->length);
    partial->length = 0;
}

void wgf_bytes_decode(const char *token, wgf_partial_character *partial, wgf_text *text) {
    size_t length = strlen(token);
    bool is_spelled = true; // an added token may be plain text
    for (size_t at = 0; at < length && is_spelled;)
        is_spelled = byte_of(wgf_utf8_next(token, length, &at)) >= 0;
    for (size_t at = 0; at < length;)
        add_byte(partial, (uint8_t)(is_spelled ? byte_of(wgf_utf8_next(token, length, &at)) : token[at++]), text);
}
