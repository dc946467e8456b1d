// BERT's clean-up of text, and its splitting into words.
#include "formats/encoding.h"
#include "formats/tokenizer/stages.h"
#include "formats/tokenizer/unicode.h"

#include <utf8proc.h>

enum { REPLACEMENT = 0xFFFD, DOTTED_CAPITAL_I = 0x130, DOT_ABOVE = 0x307, MAX_DECOMPOSITION = 8 };

// Decomposing sorts each run of marks. A run longer than this is sorted in parts, in a word too long to be looked up.
enum { MAX_MARKS = 128 };

typedef struct writer {
    const wgf_normalizer *normalizer;
    wgf_text *text;
    int32_t marks[MAX_MARKS]; // the run so far, less its accents
    size_t mark_count;
} writer;

wgf_status wgf_bert_normalizer_read(const json_t *json, wgf_normalizer *normalizer, wgf_error *error) {
    *normalizer = (wgf_normalizer){.clean = true, .split_ideographs = true, .lowercase = true};
    WGF_TRY(wgf_json_flag(json, "clean_text", &normalizer->clean, error));
    WGF_TRY(wgf_json_flag(json, "handle_chinese_chars", &normalizer->split_ideographs, error));
    WGF_TRY(wgf_json_flag(json, "lowercase", &normalizer->lowercase, error));
    normalizer->strip_accents = normalizer->lowercase;
    return wgf_json_flag(json, "strip_accents", &normalizer->strip_accents, error);
}

static void write_cased(const writer *to, int32_t code_point) {
    bool lowercase = to->normalizer->lowercase;
    wgf_utf8_append(to->text, lowercase ? utf8proc_tolower(code_point) : code_point);
    if (lowercase && code_point == DOTTED_CAPITAL_I) wgf_utf8_append(to->text, DOT_ABOVE);
}

static void end_marks(writer *to) {
    for (size_t i = 0; i < to->mark_count; i++)
        write_cased(to, to->marks[i]);
    to->mark_count = 0;
}

static int combining_class(int32_t code_point) {
    return utf8proc_get_property(code_point)->combining_class;
}

static void write_unless_accent(writer *to, int32_t code_point) {
    int class = combining_class(code_point);
    if (class == 0 || to->mark_count == MAX_MARKS) end_marks(to);
    if (wgf_is_accent(code_point)) return;
    if (class == 0) {
        write_cased(to, code_point);
        return;
    }
    size_t at = to->mark_count++;
    for (; at > 0 && combining_class(to->marks[at - 1]) > class; at--)
        to->marks[at] = to->marks[at - 1];
    to->marks[at] = code_point;
}

static void write_character(writer *to, int32_t code_point) {
    if (!to->normalizer->strip_accents) {
        write_cased(to, code_point);
        return;
    }
    int32_t parts[MAX_DECOMPOSITION];
    ptrdiff_t count = utf8proc_decompose_char(code_point, parts, MAX_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    for (ptrdiff_t i = 0; i < count && i < MAX_DECOMPOSITION; i++)
        write_unless_accent(to, parts[i]);
}

void wgf_normalize(const wgf_normalizer *normalizer, wgf_span text, wgf_text *normal) {
    wgf_text_clear(normal);
    if (normalizer->compose) {
        wgf_compose(text, normal);
        return;
    }
    writer to = {.normalizer = normalizer, .text = normal};
    for (size_t at = 0; at < text.length;) {
        int32_t code_point = wgf_utf8_next(text.start, text.length, &at);
        if (normalizer->clean) {
            bool separates = code_point == '\t' || code_point == '\n' || code_point == '\r';
            if (code_point == REPLACEMENT || (wgf_is_control(code_point) && !separates)) continue;
            if (wgf_is_space(code_point)) code_point = ' ';
        }
        bool alone = normalizer->split_ideographs && wgf_is_ideograph(code_point);
        if (alone) write_character(&to, ' ');
        write_character(&to, code_point);
        if (alone) write_character(&to, ' ');
    }
    end_marks(&to);
}

// A word is a mark of punctuation, or a run of characters that are neither that nor space.
wgf_span wgf_bert_next_word(wgf_span *text) {
    size_t start = 0;
    size_t end = 0;
    for (size_t at = 0; at < text->length;) {
        int32_t code_point = wgf_utf8_next(text->start, text->length, &at);
        bool space = wgf_is_space(code_point);
        bool punctuation = wgf_is_punctuation(code_point);
        if ((space || punctuation) && end > start) break;
        end = at;
        if (space) start = at;
        if (punctuation) break;
    }
    wgf_span word = {text->start + start, end - start};
    *text = wgf_span_from(*text, end);
    return word;
}
