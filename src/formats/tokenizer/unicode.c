#include "formats/tokenizer/unicode.h"

#include "base/array.h"

#include <ctype.h>
#include <utf8proc.h>

typedef struct range {
    int32_t first, last;
} range;

// `tokenizers` takes marks and format characters from Unicode 8. Those in these ranges came later, up to Unicode 15,
// and it treats them as letters.
static const range after_unicode_8[] = {
    {0x07FD, 0x07FD},   {0x0890, 0x08E2},   {0x09FE, 0x09FE},   {0x0AFA, 0x0AFF},   {0x0B55, 0x0B55},
    {0x0C04, 0x0C3C},   {0x0D00, 0x0D00},   {0x0D3B, 0x0D3C},   {0x0D81, 0x0D81},   {0x0EBA, 0x0EBA},
    {0x0ECE, 0x0ECE},   {0x180F, 0x1886},   {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFB},   {0xA82C, 0xA82C},
    {0xA8C5, 0xA8C5},   {0xA8FF, 0xA8FF},   {0xA9BD, 0xA9BD},   {0x10D24, 0x10F85}, {0x11070, 0x11074},
    {0x110C2, 0x110CD}, {0x111C9, 0x111C9}, {0x111CF, 0x111CF}, {0x1123E, 0x11241}, {0x1133B, 0x1133B},
    {0x11438, 0x1145E}, {0x1182F, 0x13455}, {0x16F4F, 0x16F4F}, {0x16FE4, 0x16FE4}, {0x1CF00, 0x1CF46},
    {0x1E000, 0x1E4EF}, {0x1E944, 0x1E94A},
};

// Those of the original BERT, which stop at Extension E; `tokenizers` starts that block 256 late.
static const range ideographs[] = {
    {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
    {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
};

static bool is_among(int32_t code_point, const range *sorted, size_t count) {
    for (size_t i = 0; i < count && sorted[i].first <= code_point; i++)
        if (code_point <= sorted[i].last) return true;
    return false;
}

static bool has_category(int32_t code_point, utf8proc_category_t first, utf8proc_category_t last) {
    utf8proc_category_t category = utf8proc_category(code_point);
    return category >= first && category <= last;
}

static bool had_in_unicode_8(int32_t code_point, utf8proc_category_t category) {
    return utf8proc_category(code_point) == category &&
           !is_among(code_point, after_unicode_8, WGF_COUNT(after_unicode_8));
}

bool wgf_is_space(int32_t code_point) {
    enum { NEXT_LINE = 0x85 };
    return (code_point >= '\t' && code_point <= '\r') || code_point == NEXT_LINE ||
           has_category(code_point, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool wgf_is_control(int32_t code_point) {
    utf8proc_category_t category = utf8proc_category(code_point);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CO ||
           had_in_unicode_8(code_point, UTF8PROC_CATEGORY_CF);
}

bool wgf_is_accent(int32_t code_point) {
    enum { HANUNOO_PAMUDPOD = 0x1734 }; // became a spacing mark in Unicode 14
    return code_point == HANUNOO_PAMUDPOD || had_in_unicode_8(code_point, UTF8PROC_CATEGORY_MN);
}

bool wgf_is_punctuation(int32_t code_point) {
    return code_point < 0x80 ? ispunct(code_point) != 0
                             : has_category(code_point, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

bool wgf_is_ideograph(int32_t code_point) {
    return is_among(code_point, ideographs, WGF_COUNT(ideographs));
}

// Letters, marks, digits, the underscore and the joiners: a regular expression's \w.
bool wgf_is_word_character(int32_t code_point) {
    return has_category(code_point, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
           utf8proc_category(code_point) == UTF8PROC_CATEGORY_PC || code_point == 0x200C || code_point == 0x200D;
}
