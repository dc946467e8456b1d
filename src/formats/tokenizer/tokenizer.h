// Hugging Face's tokenizer.json, giving the ids that its `tokenizers` library does. A text goes through stages: added
// tokens are cut out, the rest is normalized and split into words, the model turns each word into ids, and the
// post-processor puts special tokens round them. The file's own padding and truncation are ignored.
#ifndef WGF_FORMATS_TOKENIZER_TOKENIZER_H
#define WGF_FORMATS_TOKENIZER_TOKENIZER_H

#include "base/text.h"
#include "formats/json.h"

// A growing array. Start from {0}, and free `items`.
typedef struct wgf_ids {
    int32_t *items;
    size_t count, capacity;
} wgf_ids;

// Both are false if out of memory.
bool wgf_ids_add(wgf_ids *ids, int32_t id);
bool wgf_ids_append(wgf_ids *ids, const wgf_ids *more);

typedef struct wgf_tokenizer wgf_tokenizer;

// With `lowercase`, text is lowercased whatever the file says. A stage of a type that is not implemented is
// WGF_UNSUPPORTED. *tokenizer is NULL after a failure.
wgf_status wgf_tokenizer_load(const char *path, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error);
void wgf_tokenizer_free(wgf_tokenizer *tokenizer);

// The same from the file's JSON, of which it takes a reference.
wgf_status wgf_tokenizer_read(json_t *json, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error);

// The JSON of a tokenizer whose ids are the bytes themselves. NULL if out of memory.
json_t *wgf_tokenizer_of_bytes(void);

// One more than the greatest id of all, with added tokens.
uint32_t wgf_tokenizer_id_count(const wgf_tokenizer *tokenizer);

// The greatest id of the vocabulary and of the special tokens that every text gets; and the count of the latter.
int32_t wgf_tokenizer_greatest_id(const wgf_tokenizer *tokenizer);
uint32_t wgf_tokenizer_special_count(const wgf_tokenizer *tokenizer);

// Appends the ids of UTF-8 `text`. If there are more than `limit`, which must exceed the count of special tokens, it
// drops the end of the text and sets *truncated.
wgf_status wgf_tokenizer_encode(wgf_tokenizer *tokenizer, const char *text, size_t length, uint32_t limit, wgf_ids *ids,
                                bool *truncated, wgf_error *error);

// How many bytes BPE has left out of all texts so far, having neither a token for them nor an unk_token.
uint64_t wgf_tokenizer_missing_bytes(const wgf_tokenizer *tokenizer);

// ---- Chats

// Appends a user's text, marked so that wgf_tokenizer_encode_chat takes any special token that it spells as plain text.
void wgf_tokenizer_quote(wgf_tokenizer *tokenizer, const char *text, size_t length, wgf_text *quoted);

// Appends the ids of what a chat template made of quoted texts. The post-processor adds nothing: the template has.
wgf_status wgf_tokenizer_encode_chat(wgf_tokenizer *tokenizer, const char *text, size_t length, wgf_ids *ids,
                                     wgf_error *error);

// ---- Decoding, a token at a time

// The bytes of a character whose end is in a later token. Start from {0}.
typedef struct wgf_partial_character {
    uint8_t bytes[4];
    size_t length;
} wgf_partial_character;

// Call it once, for the ids below `id_count`. It refuses all but byte-level BPE.
wgf_status wgf_tokenizer_prepare_decoding(wgf_tokenizer *tokenizer, uint32_t id_count, wgf_error *error);

// Appends the characters that `id` completes, and U+FFFD for bytes that cannot be one. A special token gives nothing.
void wgf_tokenizer_decode(const wgf_tokenizer *tokenizer, int32_t id, wgf_partial_character *partial, wgf_text *text);

// After the last token: appends U+FFFD if a character is unfinished.
void wgf_partial_character_end(wgf_partial_character *partial, wgf_text *text);

#endif
