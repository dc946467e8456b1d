// Reading and writing rows.
#include "planner/rows.h"

#include "base/array.h"
#include "ops/attention/key.h"
#include "ops/matmul/key.h"
#include "ops/project_kv/key.h"
#include "ops/registry.h"
#include "planner/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// ---- Keys

void wgf_key_of(const wgf_problem *problem, wgf_key *key) {
    *key = (wgf_key){0};
    if (problem->op == &wgf_attention_op || problem->op == &wgf_attention_backward_op) {
        wgf_attention_key(problem, key);
    } else if (problem->op == &wgf_matmul_op) {
        wgf_matmul_key(problem, key);
    } else if (problem->op == &wgf_project_kv_op) {
        wgf_project_kv_key(problem, key);
    } else {
        wgf_general_key(problem, key);
    }
}

// Matrix units mean nothing to an operator that has no variant for them.
static void write_setup(wgf_text *text, const wgf_op *op, const wgf_caps *caps) {
    uint32_t features = WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS;
    for (const wgf_variant *const *variant = op->variants; *variant; variant++)
        features |= (*variant)->features;
    for (uint32_t bit = 0; wgf_feature_names[bit]; bit++) {
        if (features & caps->features & (1U << bit)) wgf_text_printf(text, "%s,", wgf_feature_names[bit]);
    }
    wgf_text_printf(text, "%s%s", wgf_has_default_limits(caps) ? "default_limits," : "",
                    caps->checks ? "checked" : "unchecked");
}

void wgf_row_write_kind(wgf_text *text, const wgf_op *op, const wgf_key *key, const wgf_caps *caps, bool with_buckets) {
    write_setup(text, op, caps);
    wgf_text_printf(text, " %s %s", op->name, key->options);
    for (uint32_t i = 0; i < key->size_count; i++) {
        wgf_text_printf(text, "%c%s", i ? ',' : ' ', key->sizes[i].name);
        if (with_buckets) wgf_text_printf(text, "=%" PRIu64, key->sizes[i].bucket);
    }
}

void wgf_row_write_key(wgf_text *text, const wgf_problem *problem, const wgf_caps *caps) {
    wgf_key key;
    wgf_key_of(problem, &key);
    wgf_row_write_kind(text, problem->op, &key, caps, true);
}

void wgf_row_write(wgf_text *text, const wgf_problem *problem, const wgf_caps *caps, const wgf_choice *choice,
                   bool with_knobs, const char *note) {
    wgf_text_printf(text, "row ");
    wgf_row_write_key(text, problem, caps);
    wgf_text_printf(text, " ");
    if (with_knobs) {
        wgf_choice_write(text, choice);
    } else {
        wgf_text_printf(text, "%s", choice->variant->name);
    }
    if (note) wgf_text_printf(text, " # %.*s", (int)strcspn(note, "\r\n"), note);
    wgf_text_printf(text, "\n");
}

// ---- Reading

// Reads "m=64,n=512" into the buckets, and appends "m,n" to the signature.
static bool read_sizes(const char *sizes, wgf_row *row, wgf_text *signature) {
    for (size_t i = 0; i < WGF_KEY_SIZES; i++) {
        size_t length = strcspn(sizes, "=,");
        if (sizes[length] != '=') return false;
        wgf_text_printf(signature, "%c%.*s", i ? ',' : ' ', (int)length, sizes);
        sizes += length + 1;
        if (!wgf_read_number(&sizes, &row->buckets[i])) return false;
        row->buckets[i] = wgf_bucket_of(row->buckets[i]);
        if (*sizes != ',') return *sizes == '\0';
        sizes++;
    }
    return false;
}

static const char *keep(wgf_rows *rows, const char *text) {
    return wgf_arena_copy(&rows->arena, text, strlen(text));
}

// `row` comes with its source and rank.
static wgf_status add_row(wgf_rows *rows, const wgf_tuning_line *line, wgf_row row, wgf_error *error) {
    const char *const *words = line->words;
    if (line->count != WGF_ROW_KNOBS && line->count != WGF_ROW_KNOBS + 1)
        return wgf_fail(error, WGF_INVALID, "a row needs a set-up, an operator, options, sizes, a variant and knobs");
    const wgf_op *op = wgf_op_by_name(words[WGF_ROW_OP]);
    if (!op) return wgf_fail(error, WGF_INVALID, "there is no operator \"%s\"", words[WGF_ROW_OP]);
    WGF_TRY(wgf_forced_check(op, (wgf_forced){words[WGF_ROW_VARIANT], words[WGF_ROW_KNOBS]}, error));
    for (const wgf_variant *const *variant = op->variants; *variant; variant++) {
        if (strcmp((*variant)->name, words[WGF_ROW_VARIANT]) == 0) row.variant = *variant;
    }

    wgf_text signature = {0};
    wgf_text_printf(&signature, "%s %s %s", words[WGF_ROW_SETUP], op->name, words[WGF_ROW_OPTIONS]);
    bool has_sizes = read_sizes(words[WGF_ROW_SIZES], &row, &signature);
    row.signature = signature.failed ? NULL : keep(rows, signature.data);
    wgf_text_free(&signature);
    if (!has_sizes)
        return wgf_fail(error, WGF_INVALID, "\"%s\" are not sizes, such as m=64,n=512", words[WGF_ROW_SIZES]);
    row.knobs = keep(rows, words[WGF_ROW_KNOBS]);
    row.sizes = keep(rows, words[WGF_ROW_SIZES]);
    if (!row.signature || !row.source || !row.knobs || !row.sizes ||
        !WGF_RESERVE(rows->items, rows->capacity, rows->count + 1))
        return wgf_fail_memory(error);
    rows->items[rows->count++] = row;
    return WGF_OK;
}

// The first bad line of a text, and how many there are.
typedef struct faults {
    wgf_error first;
    const char *place;
    size_t count;
} faults;

static void note_fault(faults *found, const wgf_tuning_line *line, const wgf_error *error) {
    if (found->count++ > 0) return;
    found->first = *error;
    found->place = line->whole.start;
}

// Rows for other devices are not read: they may be those of another release.
static void add_section(wgf_rows *rows, const wgf_section *section, const char *source, uint32_t rank, faults *found) {
    wgf_row row = {.source = source, .rank = rank + section->fit};
    wgf_span lines = section->lines;
    wgf_caps caps = {0};
    wgf_error error;
    for (wgf_tuning_line line; wgf_next_line(&lines, &line);) {
        if (wgf_line_is(&line, "row")) {
            if (section->fit && add_row(rows, &line, row, &error) != WGF_OK) note_fault(found, &line, &error);
        } else if (!wgf_profile_read_line(&line, &caps)) {
            wgf_error_set(&error, WGF_INVALID, "it cannot be read");
            note_fault(found, &line, &error);
        }
    }
}

wgf_status wgf_rows_add_shipped(wgf_rows *rows, const wgf_adapter *adapter, wgf_error *error) {
    wgf_shipped walk = {0};
    faults found = {0};
    for (wgf_section section; wgf_next_shipped(&walk, adapter, &section);) {
        if (section.fit) add_section(rows, &section, keep(rows, section.name), 0, &found);
    }
    if (found.count == 0) return WGF_OK;
    return wgf_fail(error, found.first.status, "a built-in row is left out: %s", found.first.message);
}

static size_t line_number(const char *text, const char *place) {
    size_t number = 1;
    for (; text < place; text++)
        number += *text == '\n';
    return number;
}

wgf_status wgf_rows_add(wgf_rows *rows, const wgf_adapter *adapter, const char *text, size_t length, wgf_error *error) {
    wgf_span whole = wgf_span_of(text, length), body;
    WGF_TRY(wgf_tuning_open(whole, &body, error));
    faults found = {0};
    wgf_tuning_line line;
    for (wgf_span rest = body; wgf_next_line(&rest, &line) && !wgf_line_is(&line, "device");) {
        if (line.count > 0) note_fault(&found, &line, &(wgf_error){WGF_INVALID, "it belongs to no device"});
    }
    bool is_foreign = false, is_ours = false;
    for (wgf_section section; wgf_next_section(&body, adapter, &section);) {
        add_section(rows, &section, "your tuning", WGF_FIT_DEVICE, &found);
        *(section.fit ? &is_ours : &is_foreign) = true;
    }
    if (found.count > 0) {
        wgf_error_set(error, found.first.status, "line %zu", line_number(whole.start, found.place));
        if (found.count > 1) wgf_error_set(error, error->status, "%s, the first of %zu,", error->message, found.count);
        return wgf_fail(error, found.first.status, "%s is left out: %s", error->message, found.first.message);
    }
    if (is_foreign && !is_ours) return wgf_fail(error, WGF_UNSUPPORTED, "its rows are all for other devices");
    return WGF_OK;
}

void wgf_rows_free(wgf_rows *rows) {
    wgf_arena_free(&rows->arena);
    free(rows->items);
    *rows = (wgf_rows){0};
}
