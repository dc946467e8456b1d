// Merging tuning texts. Lines are never interpreted, so a damaged one, or one from a later release, survives.
#include "base/arena.h"
#include "base/array.h"
#include "planner/tuning_text.h"

#include <stdlib.h>
#include <string.h>

// The keys of a section's rows, sorted.
typedef struct key_set {
    wgf_arena arena;
    const char **keys;
    size_t count, capacity;
    bool failed;
} key_set;

static int compare_keys(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void append_words(wgf_text *text, const wgf_tuning_line *line, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        wgf_text_printf(text, "%s ", line->words[i]);
}

static const char *key_of(const wgf_tuning_line *line, wgf_text *key) {
    wgf_text_clear(key);
    append_words(key, line, WGF_ROW_VARIANT);
    return wgf_text_string(key);
}

static key_set collect_keys(wgf_span lines) {
    key_set set = {0};
    wgf_text key = {0};
    for (wgf_tuning_line line; !set.failed && wgf_next_line(&lines, &line);) {
        if (!wgf_line_is(&line, "row")) continue;
        const char *text = key_of(&line, &key), *copy = wgf_arena_copy(&set.arena, text, key.length);
        set.failed = !copy || key.failed || !WGF_RESERVE(set.keys, set.capacity, set.count + 1);
        if (!set.failed) set.keys[set.count++] = copy;
    }
    wgf_text_free(&key);
    if (set.count > 0) qsort(set.keys, set.count, sizeof *set.keys, compare_keys);
    return set;
}

static void append_span(wgf_text *text, wgf_span span) {
    wgf_text_append(text, span.start, (size_t)(span.end - span.start));
}

static void append_line(wgf_text *text, const wgf_tuning_line *line) {
    append_span(text, line->whole);
    wgf_text_append(text, "\n", 1);
}

static void append_lines(wgf_text *text, wgf_span lines) {
    for (wgf_tuning_line line; wgf_next_line(&lines, &line);)
        append_line(text, &line);
}

// The new rows follow the last line that has words, since a comment after that may belong to the next device.
static void append_merged(wgf_text *text, wgf_span old, wgf_span added) {
    wgf_tuning_line line;
    wgf_span tail = old;
    for (wgf_span rest = old; wgf_next_line(&rest, &line);) {
        if (line.count > 0) tail = rest;
    }
    key_set replaced = collect_keys(added);
    wgf_text key = {0};
    for (old.end = tail.start; wgf_next_line(&old, &line);) {
        const char *sought = key_of(&line, &key);
        if (replaced.count == 0 || !bsearch(&sought, replaced.keys, replaced.count, sizeof sought, compare_keys))
            append_line(text, &line);
    }
    while (wgf_next_line(&added, &line)) {
        if (wgf_line_is(&line, "row")) append_line(text, &line);
    }
    append_lines(text, tail);
    text->failed |= replaced.failed || key.failed;
    wgf_text_free(&key);
    wgf_arena_free(&replaced.arena);
    free(replaced.keys);
}

static bool have_same_matches(const wgf_section *a, const wgf_section *b) {
    wgf_text matches[2] = {{0}};
    wgf_span lines[2] = {a->lines, b->lines};
    for (size_t i = 0; i < 2; i++) {
        for (wgf_tuning_line line; wgf_next_line(&lines[i], &line);) {
            if (wgf_line_is(&line, "match")) append_words(&matches[i], &line, line.count);
        }
    }
    bool same = strcmp(wgf_text_string(&matches[0]), wgf_text_string(&matches[1])) == 0;
    wgf_text_free(&matches[0]);
    wgf_text_free(&matches[1]);
    return same;
}

// The section of `body` that takes the rows of `added`; its lines are NULL if there is none.
static wgf_section find_home(wgf_span body, const wgf_section *added, const wgf_adapter *adapter, wgf_fit loosest) {
    wgf_section home = {0};
    for (wgf_section old; wgf_next_section(&body, adapter, &old);) {
        bool is_near = added->fit == WGF_FIT_DEVICE && old.fit >= loosest;
        bool is_same = strcmp(old.name, added->name) == 0 && have_same_matches(&old, added);
        if ((is_near || is_same) && old.fit >= home.fit) home = old;
    }
    return home;
}

static void merge_section(wgf_text *text, const wgf_section *added, const wgf_adapter *adapter, wgf_fit loosest) {
    wgf_span old = wgf_span_of(text->data, text->length);
    wgf_section home = find_home(old, added, adapter, loosest);
    if (!home.lines.start) {
        if (text->length < 2 || text->data[text->length - 2] != '\n') wgf_text_append(text, "\n", 1);
        append_lines(text, added->lines);
        return;
    }
    wgf_text merged = {.failed = text->failed};
    append_span(&merged, (wgf_span){old.start, home.lines.start});
    append_merged(&merged, home.lines, added->lines);
    append_span(&merged, (wgf_span){home.lines.end, old.end});
    wgf_text_free(text);
    *text = merged;
}

wgf_status wgf_tuning_merge(wgf_text *text, wgf_span added, const wgf_adapter *adapter, wgf_fit loosest,
                            wgf_error *error) {
    wgf_span old = wgf_span_of(text->data, text->length), body;
    WGF_TRY(wgf_tuning_open(old, &body, error));
    WGF_TRY(wgf_tuning_open(added, &added, error));
    wgf_text merged = {0};
    wgf_tuning_line first = {0};
    for (wgf_span rest = old; first.count == 0 && wgf_next_line(&rest, &first);) {
    }
    if (first.count == 0) wgf_text_printf(&merged, WGF_TUNING_HEADER);
    append_lines(&merged, old);

    size_t devices = 0;
    for (wgf_section section; wgf_next_section(&added, adapter, &section) && ++devices <= WGF_MAX_TUNING_DEVICES;)
        merge_section(&merged, &section, adapter, loosest);
    wgf_status status = merged.failed ? wgf_fail_memory(error) : WGF_OK;
    if (devices > WGF_MAX_TUNING_DEVICES)
        status = wgf_fail(error, WGF_INVALID, "it has more than the limit of %d devices", WGF_MAX_TUNING_DEVICES);
    if (status == WGF_OK) status = wgf_tuning_open(wgf_span_of(merged.data, merged.length), &body, error);
    wgf_text_free(status == WGF_OK ? text : &merged);
    if (status == WGF_OK) *text = merged;
    return status;
}
