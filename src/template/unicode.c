#include "template/unicode.h"

#include <string.h>

static bool is_continuation(char c) {
    return ((unsigned char)c & 0xC0U) == 0x80;
}

size_t jinja_character_size(const char *text) {
    if (jinja_is_ascii(*text)) return *text != '\0';
    size_t size = 1;
    while (size < 4 && is_continuation(text[size]))
        size++;
    return size;
}

static uint32_t decode(const char *text) {
    size_t size = jinja_character_size(text);
    if (size <= 1) return jinja_is_ascii(*text) ? (uint32_t)*text : 0xFFFD;
    uint32_t code_point = (unsigned char)text[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++)
        code_point = code_point << 6 | ((unsigned char)text[i] & 0x3FU);
    return code_point;
}

static bool is_line_break(uint32_t c) {
    return (c >= '\n' && c <= '\r') || (c >= 0x1C && c <= 0x1E) || c == 0x85 || c == 0x2028 || c == 0x2029;
}

size_t jinja_space_size(const char *text) {
    uint32_t c = decode(text);
    bool is_space = c == ' ' || c == '\t' || is_line_break(c) || c == 0x1F || c == 0xA0 || c == 0x1680 ||
                    (c >= 0x2000 && c <= 0x200A) || c == 0x202F || c == 0x205F || c == 0x3000;
    return is_space ? jinja_character_size(text) : 0;
}

size_t jinja_line_break_size(const char *text) {
    if (text[0] == '\r' && text[1] == '\n') return 2;
    return is_line_break(decode(text)) ? jinja_character_size(text) : 0;
}

const char *jinja_skip_spaces(const char *text) {
    for (size_t size = jinja_space_size(text); size > 0; size = jinja_space_size(text))
        text += size;
    return text;
}

const char *jinja_previous_character(const char *start, const char *end) {
    const char *last = end - 1;
    while (last > start && is_continuation(*last))
        last--;
    return last;
}

const char *jinja_trim_end(const char *start, const char *end) {
    while (end > start) {
        const char *last = jinja_previous_character(start, end);
        if (last + jinja_space_size(last) != end) break;
        end = last;
    }
    return end;
}

size_t jinja_encode_character(uint32_t code_point, char *bytes) {
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = size - 1; i > 0; i--) {
        bytes[i] = (char)(0x80U | (code_point & 0x3FU));
        code_point >>= 6;
    }
    bytes[0] = (char)(lead[size] | code_point);
    return size;
}

void jinja_make_printable(char *sentence) {
    while (*sentence) {
        char whole[4];
        size_t size = jinja_character_size(sentence);
        if (jinja_encode_character(decode(sentence), whole) != size || memcmp(whole, sentence, size) != 0) {
            memset(sentence, '?', size);
        }
        if ((unsigned char)*sentence < ' ') *sentence = ' ';
        sentence += size;
    }
}
