#include "planner/tuning_text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// ---- Lines

wgf_span wgf_span_of(const char *text, size_t length) {
    return text ? (wgf_span){text, text + length} : (wgf_span){"", ""};
}

static bool split_words(wgf_tuning_line *line) {
    size_t length = 0;
    bool in_word = false;
    for (const char *at = line->whole.start; at < line->whole.end && *at != '#'; at++) {
        bool is_space = *at == ' ' || *at == '\t';
        if (is_space && !in_word) continue;
        if (!is_space && !in_word) {
            if (line->count == WGF_MAX_WORDS) return false;
            line->words[line->count++] = line->buffer + length;
        }
        if (length + 1 == sizeof line->buffer || (!is_space && (*at <= ' ' || *at > '~'))) return false;
        in_word = !is_space;
        line->buffer[length++] = is_space ? '\0' : *at;
    }
    line->buffer[length] = '\0';
    return true;
}

bool wgf_next_line(wgf_span *rest, wgf_tuning_line *line) {
    static const char mark[] = "\xEF\xBB\xBF";
    if (rest->start >= rest->end) return false;
    const char *newline = memchr(rest->start, '\n', (size_t)(rest->end - rest->start));
    line->whole = (wgf_span){rest->start, newline ? newline : rest->end};
    rest->start = newline ? newline + 1 : rest->end;
    if (line->whole.end - line->whole.start >= 3 && memcmp(line->whole.start, mark, 3) == 0) line->whole.start += 3;
    while (line->whole.end > line->whole.start && line->whole.end[-1] == '\r')
        line->whole.end--;
    line->count = 0;
    if (!split_words(line)) {
        // Whatever its name, a device must not pass its lines to the one before.
        bool is_device = line->count > 1 && wgf_line_is(line, "device");
        line->words[0] = is_device ? "device" : "?";
        line->count = 1;
    }
    for (uint32_t i = line->count; i < WGF_MAX_WORDS; i++)
        line->words[i] = "";
    return true;
}

bool wgf_line_is(const wgf_tuning_line *line, const char *keyword) {
    return strcmp(line->words[0], keyword) == 0;
}

bool wgf_read_number(const char **text, uint64_t *number) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end = NULL;
    *number = strtoull(*text, &end, (*text)[1] == 'x' ? 16 : 10);
    *text = end;
    return *number != UINT64_MAX;
}

wgf_status wgf_tuning_open(wgf_span text, wgf_span *body, wgf_error *error) {
    if (text.end - text.start > WGF_MAX_TUNING_BYTES)
        return wgf_fail(error, WGF_INVALID, "it is larger than the limit of %d bytes", WGF_MAX_TUNING_BYTES);
    wgf_tuning_line line = {0};
    while (line.count == 0 && wgf_next_line(&text, &line)) {
    }
    *body = text;
    if (line.count == 0) return WGF_OK;
    if (line.count != 3 || !wgf_line_is(&line, "wgflash") || strcmp(line.words[1], "tuning") != 0)
        return wgf_fail(error, WGF_INVALID, "it does not open with \"wgflash tuning\" and a version");
    if (strcmp(line.words[2], "1") != 0) {
        return wgf_fail(error, WGF_UNSUPPORTED, "its format is version %.20s, but wgflash %s reads only version 1",
                        line.words[2], WGF_VERSION);
    }
    return WGF_OK;
}

// ---- Devices

static void make_word(const char *name, char *word, size_t size) {
    size_t length = 0;
    for (; *name && length + 1 < size; name++) {
        if ((unsigned char)*name < 0x80 && isalnum((unsigned char)*name)) {
            word[length++] = (char)tolower((unsigned char)*name);
        } else if (length > 0 && word[length - 1] != '-') {
            word[length++] = '-';
        }
    }
    word[length - (length > 0 && word[length - 1] == '-')] = '\0';
}

void wgf_append_word(wgf_text *text, const char *name) {
    char word[128];
    make_word(name, word, sizeof word);
    wgf_text_printf(text, "%s", word);
}

// Whether the words of `wanted` stand together among those of `name`.
static bool has_words(const char *name, const char *wanted) {
    char word[128], among[sizeof word + 2], sought[sizeof word + 2];
    make_word(name, word, sizeof word);
    snprintf(among, sizeof among, "-%s-", word);
    make_word(wanted, word, sizeof word);
    snprintf(sought, sizeof sought, "-%s-", word);
    return word[0] && strstr(among, sought);
}

// A condition of a `match` line, tried on an adapter.
typedef struct verdict {
    bool is_sound, holds;
    wgf_fit fit;
} verdict;

// `list` is like "0x10,0x20-0x2f". *first receives its first number.
static verdict try_ids(const char *list, uint32_t id, uint32_t *first) {
    verdict v = {.is_sound = true, .fit = WGF_FIT_DEVICE};
    for (const char *at = list;; at++) {
        uint64_t least = 0, most = 0;
        bool is_first = at == list;
        if (!wgf_read_number(&at, &least)) return (verdict){0};
        if (is_first) *first = (uint32_t)least;
        most = least;
        if (*at == '-' && (at++, !wgf_read_number(&at, &most))) return (verdict){0};
        if (!is_first || most != least) v.fit = WGF_FIT_ARCHITECTURE;
        v.holds |= id >= least && id <= most;
        if (*at != ',') return *at ? (verdict){0} : v;
    }
}

static const char *value_of(const char *word, const char *prefix) {
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static verdict try_condition(const char *word, const wgf_adapter *adapter, wgf_adapter *example) {
    const struct {
        const char *prefix, *actual;
        char *example;
        wgf_fit fit;
    } names[] = {
        {"vendor=", adapter->vendor, example->vendor, WGF_FIT_VENDOR},
        {"architecture=", adapter->architecture, example->architecture, WGF_FIT_ARCHITECTURE},
        {"name=", adapter->name, example->name, WGF_FIT_DEVICE},
    };
    const char *value = NULL;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!(value = value_of(word, names[i].prefix))) continue;
        snprintf(names[i].example, sizeof example->vendor, "%s", value);
        return (verdict){*value != '\0', has_words(names[i].actual, value), names[i].fit};
    }
    if ((value = value_of(word, "device_id="))) return try_ids(value, adapter->device_id, &example->device_id);
    if ((value = value_of(word, "vendor_id="))) {
        verdict v = try_ids(value, adapter->vendor_id, &example->vendor_id);
        return (verdict){v.is_sound, v.holds, WGF_FIT_VENDOR};
    }
    bool is_any = strcmp(word, "any") == 0;
    return (verdict){is_any, is_any, WGF_FIT_ANY};
}

static verdict try_match(const wgf_tuning_line *line, const wgf_adapter *adapter, wgf_adapter *example) {
    verdict all = {line->count > 1, line->count > 1, WGF_FIT_NONE};
    for (uint32_t i = 1; i < line->count; i++) {
        verdict v = try_condition(line->words[i], adapter, example);
        all = (verdict){all.is_sound && v.is_sound, all.holds && v.holds, v.fit > all.fit ? v.fit : all.fit};
    }
    return all;
}

bool wgf_read_match(const wgf_tuning_line *line, wgf_adapter *example) {
    return try_match(line, &(wgf_adapter){0}, example).is_sound;
}

bool wgf_next_section(wgf_span *rest, const wgf_adapter *adapter, wgf_section *section) {
    *section = (wgf_section){{NULL, rest->end}, "", WGF_FIT_NONE};
    wgf_tuning_line line;
    for (const char *start = rest->start; wgf_next_line(rest, &line); start = rest->start) {
        if (wgf_line_is(&line, "device") && section->lines.start) {
            section->lines.end = rest->start = start;
            break;
        }
        if (wgf_line_is(&line, "device")) {
            section->lines.start = start;
            snprintf(section->name, sizeof section->name, "%.63s", line.words[1]);
        } else if (adapter && section->lines.start && wgf_line_is(&line, "match")) {
            verdict v = try_match(&line, adapter, &(wgf_adapter){0});
            if (v.holds && v.fit > section->fit) section->fit = v.fit;
        }
    }
    return section->lines.start != NULL;
}
