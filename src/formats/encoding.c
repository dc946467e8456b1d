#include "formats/encoding.h"

#include "base/array.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <string.h>
#include <utf8proc.h>

enum { SAMPLE_BYTES = 256, HIGH_SURROGATE = 0xD800, LOW_SURROGATE = 0xDC00, SURROGATE_BITS = 10 };

wgf_encoding wgf_encoding_detect(const void *bytes, size_t length) {
    static const struct {
        const char *mark;
        wgf_encoding encoding;
    } marks[] = {
        {"\xFF\xFE\0\0", {4, false, 4}}, {"\0\0\xFE\xFF", {4, true, 4}},  {"\xFF\xFE", {2, false, 2}},
        {"\xFE\xFF", {2, true, 2}},      {"\xEF\xBB\xBF", {1, false, 3}},
    };
    for (size_t i = 0; i < WGF_COUNT(marks); i++) {
        size_t mark = marks[i].encoding.mark;
        if (length >= mark && memcmp(bytes, marks[i].mark, mark) == 0) return marks[i].encoding;
    }
    const uint8_t *sample = bytes;
    size_t pairs = wgf_min(length, SAMPLE_BYTES) / 2;
    size_t little = 0;
    size_t big = 0;
    for (size_t i = 0; i < pairs; i++) {
        little += sample[2 * i] != 0 && sample[2 * i + 1] == 0;
        big += sample[2 * i] == 0 && sample[2 * i + 1] != 0;
    }
    return (wgf_encoding){.unit = 2 * wgf_max(little, big) > pairs ? 2 : 1, .big_endian = big > little};
}

static uint32_t read_unit(wgf_encoding encoding, const uint8_t *bytes) {
    uint32_t unit = 0;
    for (uint32_t i = 0; i < encoding.unit; i++)
        unit = unit << 8 | bytes[encoding.big_endian ? i : encoding.unit - 1 - i];
    return unit;
}

static bool is_surrogate(uint32_t unit, uint32_t kind) {
    return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

size_t wgf_encoding_decode(wgf_encoding encoding, const void *bytes, size_t length, bool last, wgf_text *text) {
    if (encoding.unit == 1) {
        wgf_text_append(text, bytes, length);
        return length;
    }
    const uint8_t *units = bytes;
    size_t at = 0;
    while (length - at >= encoding.unit) {
        uint32_t code_point = read_unit(encoding, units + at);
        if (encoding.unit == 2 && is_surrogate(code_point, HIGH_SURROGATE)) {
            if (length - at < 4) break;
            uint32_t low = read_unit(encoding, units + at + 2);
            if (is_surrogate(low, LOW_SURROGATE)) {
                code_point = 0x10000 + ((code_point - HIGH_SURROGATE) << SURROGATE_BITS) + (low - LOW_SURROGATE);
                at += 2;
            }
        }
        wgf_utf8_append(text, (int32_t)code_point);
        at += encoding.unit;
    }
    if (!last || at == length) return at;
    wgf_utf8_append(text, -1);
    return length;
}

size_t wgf_utf8_valid_length(const char *text, size_t length) {
    size_t at = 0;
    while (at < length) {
        int32_t code_point = 0;
        ptrdiff_t used = utf8proc_iterate((const uint8_t *)text + at, (ptrdiff_t)(length - at), &code_point);
        if (used < 1) break;
        at += (size_t)used;
    }
    return at;
}

wgf_status wgf_encoding_check(wgf_encoding encoding, const char *text, size_t length, uint64_t line, wgf_error *error) {
    size_t valid = wgf_utf8_valid_length(text, length);
    if (valid == length) return WGF_OK;
    size_t line_start = 0;
    for (size_t at = 0; at < valid; at++) {
        if (text[at] != '\n') continue;
        line++;
        line_start = at + 1;
    }
    if (encoding.unit > 1)
        return wgf_fail(error, WGF_INVALID, "line %" PRIu64 " is not valid UTF-%" PRIu32, line, 8 * encoding.unit);
    return wgf_fail(error, WGF_INVALID,
                    "line %" PRIu64 " is not UTF-8 (byte %zu is 0x%02X); save the text as UTF-8, or convert it, as "
                    "with `iconv -f windows-1252 -t utf-8`",
                    line, valid - line_start + 1, (uint8_t)text[valid]);
}

void wgf_utf8_append(wgf_text *text, int32_t code_point) {
    uint8_t bytes[4] = {0xFF};
    ptrdiff_t length = utf8proc_codepoint_valid(code_point) ? utf8proc_encode_char(code_point, bytes) : 1;
    wgf_text_append(text, bytes, (size_t)length);
}

int32_t wgf_utf8_next(const char *text, size_t length, size_t *at) {
    int32_t code_point = 0;
    ptrdiff_t used = utf8proc_iterate((const uint8_t *)text + *at, (ptrdiff_t)(length - *at), &code_point);
    *at += used < 1 ? 1 : (size_t)used;
    return used < 1 ? 0xFFFD : code_point;
}
