// A growing string. Start from {0}. Lack of memory is remembered, so check `failed` once, at the end.
#ifndef WGF_BASE_TEXT_H
#define WGF_BASE_TEXT_H

#include "base/error.h"

#include <stdbool.h>

typedef struct wgf_text {
    char *data; // NULL while nothing was added, else ended by a zero byte
    size_t length, capacity;
    bool failed;
} wgf_text;

void wgf_text_append(wgf_text *text, const void *bytes, size_t length);
void wgf_text_printf(wgf_text *text, const char *format, ...) WGF_PRINTF(2);

// Appends `item`, after ", " unless it is the first.
void wgf_text_list(wgf_text *text, const char *item);

// Never NULL.
const char *wgf_text_string(const wgf_text *text);

// Empties the text, and keeps its memory.
void wgf_text_clear(wgf_text *text);
void wgf_text_free(wgf_text *text);

#endif
