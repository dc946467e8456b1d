// Hugging Face's tokenizer.json, giving the ids that its `tokenizers` library does. A text goes through stages: added
// tokens are cut out, the rest is normalized and split into words, the model turns each word into ids, and the
// post-processor puts special tokens round them. The file's own padding and truncation are ignored.
#ifndef WGF_FORMATS_TOKENIZER_TOKENIZER_H
#define WGF_FORMATS_TOKENIZER_TOKENIZER_H

#include "base/error.h"

#include <stdbool.h>

// A growing array. Start from {0}, and free `items`.
typedef struct wgf_ids {
    int32_t *items;
    size_t count, capacity;
} wgf_ids;

// False if out of memory.
bool wgf_ids_append(wgf_ids *ids, const wgf_ids *more);

typedef struct wgf_tokenizer wgf_tokenizer;

// With `lowercase`, text is lowercased whatever the file says. A stage of a type that is not implemented is
// WGF_UNSUPPORTED. *tokenizer is NULL after a failure.
wgf_status wgf_tokenizer_load(const char *path, bool lowercase, wgf_tokenizer **tokenizer, wgf_error *error);
void wgf_tokenizer_free(wgf_tokenizer *tokenizer);

// The greatest id of the vocabulary and of the special tokens that every text gets; and the count of the latter.
int32_t wgf_tokenizer_greatest_id(const wgf_tokenizer *tokenizer);
uint32_t wgf_tokenizer_special_count(const wgf_tokenizer *tokenizer);

// Appends the ids of UTF-8 `text`. If there are more than `limit`, which must exceed the count of special tokens, it
// drops the end of the text and sets *truncated.
wgf_status wgf_tokenizer_encode(wgf_tokenizer *tokenizer, const char *text, size_t length, uint32_t limit, wgf_ids *ids,
                                bool *truncated, wgf_error *error);

#endif
