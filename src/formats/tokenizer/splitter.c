// The pre-tokenizers of byte-level models. Each cuts its pieces further, at both ends of every match of a pattern.
#include "formats/tokenizer/stages.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

// The usual patterns step back over a run of spaces a few times. One that does far more is stopped.
enum { BASE_STEPS = 1000000, STEPS_PER_BYTE = 32 };

static const char gpt2_pattern[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

// ---- Reading

// The patterns are written for Oniguruma, whose \s leaves out U+180E.
static void translate(const char *pattern, wgf_text *translated) {
    static const char spaces[] = "\\t-\\r\\x{85}\\p{Z}";
    bool in_class = false;
    for (const char *at = pattern; *at; at++) {
        bool is_escape = at[0] == '\\' && at[1] != '\0';
        if (is_escape && at[1] == 's') {
            wgf_text_printf(translated, in_class ? "%s" : "[%s]", spaces);
        } else if (is_escape && at[1] == 'S' && !in_class) {
            wgf_text_printf(translated, "[^%s]", spaces);
        } else {
            wgf_text_append(translated, at, is_escape ? 2 : 1);
        }
        if (*at == '[' || *at == ']') in_class = *at == '[';
        at += is_escape;
    }
}

static wgf_status fail_pattern(const char *what, int code, wgf_error *error) {
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(code, reason, sizeof reason);
    return wgf_fail(error, WGF_UNSUPPORTED, "%s: %s", what, (const char *)reason);
}

static wgf_status add_pattern(wgf_splitter *splitter, const char *pattern, bool is_literal, wgf_error *error) {
    if (splitter->count == WGF_MAX_SPLITS)
        return wgf_fail(error, WGF_UNSUPPORTED, "wgflash supports at most %d patterns", WGF_MAX_SPLITS);
    wgf_text translated = {0};
    translate(pattern, &translated);
    if (translated.failed) return wgf_fail_memory(error);
    int problem = 0;
    PCRE2_SIZE offset = 0;
    uint32_t options = is_literal ? PCRE2_LITERAL : PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)(is_literal ? pattern : wgf_text_string(&translated)),
                                     PCRE2_ZERO_TERMINATED, PCRE2_UTF | options, &problem, &offset, NULL);
    wgf_text_free(&translated);
    if (!code) return fail_pattern("PCRE2 cannot read the pattern", problem, error);
    splitter->patterns[splitter->count++] = code;
    uint32_t matches_nothing = 0;
    pcre2_pattern_info(code, PCRE2_INFO_MATCHEMPTY, &matches_nothing);
    if (matches_nothing) return wgf_fail(error, WGF_UNSUPPORTED, "the pattern \"%.100s\" matches empty text", pattern);
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); // where this fails, the pattern is interpreted
    if (!splitter->match) splitter->match = pcre2_match_data_create(1, NULL);
    if (!splitter->limits) splitter->limits = pcre2_match_context_create(NULL);
    return splitter->match && splitter->limits ? WGF_OK : wgf_fail_memory(error);
}

wgf_status wgf_split_read(const json_t *json, wgf_splitter *splitter, wgf_error *error) {
    const char *behavior = "";
    WGF_TRY(wgf_json_text(json, "behavior", &behavior, error));
    if (strcmp(behavior, "Isolated") != 0)
        return wgf_fail(error, WGF_UNSUPPORTED, "behavior is \"%.100s\"; wgflash supports only Isolated", behavior);
    const json_t *pattern = json_object_get(json, "pattern");
    const char *regex = json_string_value(json_object_get(pattern, "Regex"));
    const char *literal = json_string_value(json_object_get(pattern, "String"));
    if (!regex && !literal) return wgf_json_refuse("pattern", pattern, "a Regex or a String", error);
    return add_pattern(splitter, regex ? regex : literal, !regex, error);
}

wgf_status wgf_digits_read(const json_t *json, wgf_splitter *splitter, wgf_error *error) {
    bool individual = false;
    WGF_TRY(wgf_json_flag(json, "individual_digits", &individual, error));
    return add_pattern(splitter, individual ? "\\p{N}" : "\\p{N}+", false, error);
}

wgf_status wgf_byte_level_read(const json_t *json, wgf_splitter *splitter, wgf_error *error) {
    bool use_regex = true;
    WGF_TRY(wgf_json_flag(json, "use_regex", &use_regex, error));
    WGF_TRY(wgf_json_flag(json, "add_prefix_space", &splitter->adds_space, error));
    splitter->is_byte_level = true;
    splitter->byte_level_at = splitter->count;
    return use_regex ? add_pattern(splitter, gpt2_pattern, false, error) : WGF_OK;
}

void wgf_splitter_free(wgf_splitter *splitter) {
    for (size_t i = 0; i < splitter->count; i++)
        pcre2_code_free(splitter->patterns[i]);
    pcre2_match_data_free(splitter->match);
    pcre2_match_context_free(splitter->limits);
    wgf_text_free(&splitter->spaced);
}

// ---- Splitting

// With no match, both ends are the end of the text.
static wgf_status find_match(const wgf_splitter *splitter, size_t level, wgf_span text, size_t from, size_t ends[2],
                             wgf_error *error) {
    uint64_t steps = BASE_STEPS + (uint64_t)STEPS_PER_BYTE * text.length;
    pcre2_set_match_limit(splitter->limits, steps < UINT32_MAX ? (uint32_t)steps : UINT32_MAX);
    // Checking the UTF-8 would read the rest of the text for every word.
    int result = pcre2_match(splitter->patterns[level], (PCRE2_SPTR)text.start, text.length, from,
                             PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, splitter->match, splitter->limits);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return fail_pattern("the tokenizer's pattern cannot split this text", result, error);
    for (size_t i = 0; i < 2; i++)
        ends[i] = result < 0 ? text.length : pcre2_get_ovector_pointer(splitter->match)[i];
    return WGF_OK;
}

static wgf_status split_from(wgf_splitter *splitter, size_t level, wgf_span text, wgf_bpe *model, wgf_ids *ids,
                             wgf_error *error) {
    if (text.length == 0) return WGF_OK;
    if (level == splitter->byte_level_at && splitter->adds_space && text.start[0] != ' ') {
        wgf_text_clear(&splitter->spaced);
        wgf_text_append(&splitter->spaced, " ", 1);
        wgf_text_append(&splitter->spaced, text.start, text.length);
        if (splitter->spaced.failed) return wgf_fail_memory(error);
        text = wgf_span_of(&splitter->spaced);
    }
    if (level == splitter->count) return wgf_bpe_encode(model, text, ids) ? WGF_OK : wgf_fail_memory(error);
    for (size_t from = 0; from < text.length;) {
        size_t ends[2];
        WGF_TRY(find_match(splitter, level, text, from, ends, error));
        for (size_t i = 0; i < 2; from = ends[i++])
            WGF_TRY(split_from(splitter, level + 1, (wgf_span){text.start + from, ends[i] - from}, model, ids, error));
    }
    return WGF_OK;
}

wgf_status wgf_split_and_encode(wgf_splitter *splitter, wgf_span text, wgf_bpe *model, wgf_ids *ids, wgf_error *error) {
    return split_from(splitter, 0, text, model, ids, error);
}
