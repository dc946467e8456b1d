// Text as editors save it, turned into UTF-8.
#ifndef WGF_FORMATS_ENCODING_H
#define WGF_FORMATS_ENCODING_H

#include "base/text.h"

typedef struct wgf_encoding {
    uint32_t unit; // bytes: 1 for UTF-8, 2 for UTF-16, 4 for UTF-32
    bool big_endian;
    size_t mark; // bytes of the byte order mark
} wgf_encoding;

// Judges by the first bytes of a file: by its byte order mark, else by the zeros that Latin text has in UTF-16.
wgf_encoding wgf_encoding_detect(const void *bytes, size_t length);

// Appends UTF-8 to `text`, and returns the count of bytes used: a character cut off at the end is left for the next
// call, unless this is the `last`. Damage stays invalid UTF-8, for the reader to report with its line.
size_t wgf_encoding_decode(wgf_encoding encoding, const void *bytes, size_t length, bool last, wgf_text *text);

// The offset of the first byte that is not valid UTF-8, or `length`.
size_t wgf_utf8_valid_length(const char *text, size_t length);

// Refuses decoded text that is not valid, naming the line. Its lines end in LF, and the first has the number `line`.
wgf_status wgf_encoding_check(wgf_encoding encoding, const char *text, size_t length, uint64_t line, wgf_error *error);

// Whether a byte is not the first of its character.
static inline bool wgf_utf8_continues(char byte) {
    return (byte & 0xC0) == 0x80;
}

void wgf_utf8_append(wgf_text *text, int32_t code_point);

// Reads the character at *at, and moves past it. An invalid byte reads as U+FFFD.
int32_t wgf_utf8_next(const char *text, size_t length, size_t *at);

#endif
