// What Python knows of characters, for UTF-8 text. Malformed text is passed through, never read beyond its end.
#ifndef WGF_TEMPLATE_UNICODE_H
#define WGF_TEMPLATE_UNICODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Each gives the bytes that the thing takes at the start of `text`, or 0 if it is not there.
size_t jinja_character_size(const char *text);
size_t jinja_space_size(const char *text);
size_t jinja_line_break_size(const char *text);

const char *jinja_skip_spaces(const char *text);

// The last character of the text from `start` to `end`, which is not empty.
const char *jinja_previous_character(const char *start, const char *end);

// Where the text from `start` to `end` ends without its trailing white space.
const char *jinja_trim_end(const char *start, const char *end);

// Writes up to four bytes, and gives their number.
size_t jinja_encode_character(uint32_t code_point, char *bytes);

// Makes one clean line of a sentence that quotes a template, and may have cut a character short in doing so.
void jinja_make_printable(char *sentence);

static inline bool jinja_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool jinja_is_ascii(char c) {
    return (unsigned char)c < 0x80;
}

#endif
