#include "base/text.h"

#include "base/array.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(wgf_text *text, size_t extra) {
    if (extra >= SIZE_MAX - text->length) text->failed = true;
    if (!text->failed && !WGF_RESERVE(text->data, text->capacity, text->length + extra + 1)) text->failed = true;
    return !text->failed;
}

void wgf_text_append(wgf_text *text, const void *bytes, size_t length) {
    if (!make_room(text, length)) return;
    if (length > 0) memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void wgf_text_printf(wgf_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0) text->failed = true;
    if (!make_room(text, (size_t)length)) return;
    va_start(arguments, format);
    vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

void wgf_text_list(wgf_text *text, const char *item) {
    wgf_text_printf(text, "%s%s", text->length > 0 ? ", " : "", item);
}

const char *wgf_text_string(const wgf_text *text) {
    return text->data ? text->data : "";
}

void wgf_text_clear(wgf_text *text) {
    text->length = 0;
    if (text->data) text->data[0] = '\0';
}

void wgf_text_free(wgf_text *text) {
    free(text->data);
    *text = (wgf_text){0};
}
