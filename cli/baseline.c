#include "baseline.h"

#include "formats/json.h"
#include "print.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Runs on different days differ by more than the batches of one run do.
static const double least_noise = 0.05;

enum { MOST_SHOWN_CHARACTERS = 200 };

static const char *text_of(const json_t *row, const char *key) {
    const char *text = json_string_value(json_object_get(row, key));
    return text ? text : "";
}

static bool has_text(const json_t *row, const char *key, const char *text) {
    return strcmp(text_of(row, key), text ? text : "") == 0;
}

static double number_of(const json_t *row, const char *key) {
    return json_number_value(json_object_get(row, key));
}

// ---- Reading

static wgf_status check_row(const json_t *row, wgf_error *error) {
    const json_t *name = json_object_get(row, "name"), *us = json_object_get(row, "us");
    const json_t *spread = json_object_get(row, "spread");
    if (!json_is_string(name)) return wgf_json_refuse("name", name, "a string", error);
    if (wgf_json_is_absent(us)) return WGF_OK;
    if (json_number_value(us) <= 0) return wgf_json_refuse("us", us, "a number above 0", error);
    if (!json_is_number(spread) || json_number_value(spread) < 0)
        return wgf_json_refuse("spread", spread, "a number of at least 0", error);
    return WGF_OK;
}

wgf_status cli_baseline_load(cli_baseline *baseline, const cli_arguments *arguments, wgf_error *error) {
    const char *path = cli_value(arguments, "compare");
    if (!path) return WGF_OK;
    if (cli_value(arguments, "profile"))
        return wgf_fail(error, WGF_INVALID, "--compare and --profile exclude each other");
    *baseline =
        (cli_baseline){.path = path,
                       .waiting = json_array(),
                       .only_new = json_array(),
                       .slower = json_array(),
                       .by_variant = cli_value(arguments, "all-variants") || cli_value(arguments, "random-knobs")};
    if (!baseline->waiting || !baseline->only_new || !baseline->slower) return wgf_fail_memory(error);
    WGF_TRY(wgf_json_load(path, &baseline->root, error));
    const json_t *rows = json_object_get(baseline->root, "cases");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        wgf_error why;
        if (check_row(row, &why) != WGF_OK)
            return wgf_fail(error, WGF_INVALID, "%s: cases[%zu]: %s", path, i, why.message);
        if (number_of(row, "us") > 0 && json_array_append(baseline->waiting, row) != 0) return wgf_fail_memory(error);
    }
    if (json_array_size(baseline->waiting) > 0) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s holds no times; --compare takes what `wgflash bench --json` writes", path);
}

void cli_baseline_free(cli_baseline *baseline) {
    json_decref(baseline->root);
    json_decref(baseline->waiting);
    json_decref(baseline->only_new);
    json_decref(baseline->slower);
}

// ---- Comparing

static void append_printable(wgf_text *line, const char *text) {
    if (text) cli_append_escaped(line, text, strlen(text), MOST_SHOWN_CHARACTERS, CLI_ONE_LINE);
}

static void append_json(wgf_text *line, const json_t *value) {
    char *dumped = json_dumps(value, JSON_ENCODE_ANY);
    append_printable(line, dumped);
    free(dumped);
}

void cli_baseline_check_setup(const cli_baseline *baseline, json_t *setup) {
    const char *key = NULL;
    json_t *now = NULL;
    json_object_foreach(setup, key, now) {
        const json_t *before = json_object_get(baseline->root, key);
        if (!before || json_equal(before, now)) continue;
        wgf_text line = {0};
        append_json(&line, before);
        wgf_text_printf(&line, ", and this run has ");
        append_json(&line, now);
        cli_message("warning: %s has %s %s", baseline->path, key, wgf_text_string(&line));
        wgf_text_free(&line);
    }
}

// The planner may have chosen another variant since, and that is a change like any other. SIZE_MAX if there is none.
static size_t find_row(const cli_baseline *baseline, const lab_result *result) {
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(baseline->waiting); i++) {
        const json_t *row = json_array_get(baseline->waiting, i);
        if (!has_text(row, "name", result->name) || !has_text(row, "op", result->op) ||
            !has_text(row, "set", result->choice.knobs))
            continue;
        if (has_text(row, "variant", result->choice.variant)) return i;
        if (!baseline->by_variant && found == SIZE_MAX) found = i;
    }
    return found;
}

static json_t *label(const cli_baseline *baseline, const char *name, const char *variant, const char *set) {
    wgf_text text = {0};
    append_printable(&text, name);
    const char *details[] = {baseline->by_variant ? variant : NULL, set};
    for (size_t i = 0; i < 2; i++) {
        if (!details[i] || !*details[i]) continue;
        wgf_text_printf(&text, " (");
        append_printable(&text, details[i]);
        wgf_text_printf(&text, ")");
    }
    json_t *string = cli_json_string(wgf_text_string(&text));
    wgf_text_free(&text);
    return string;
}

cli_change cli_baseline_compare(cli_baseline *baseline, const lab_result *result) {
    cli_change change = {0};
    if (!baseline->path || result->outcome != LAB_PASSED) return change;
    size_t index = find_row(baseline, result);
    const json_t *row = json_array_get(baseline->waiting, index);
    if (row) {
        double noise = fmax(least_noise, number_of(row, "spread") + result->timing.spread);
        change.old_us = number_of(row, "us");
        change.slower = result->timing.seconds * 1e6 > change.old_us * (1 + noise);
        json_array_remove(baseline->waiting, index);
        baseline->compared++;
    }
    if (!row || change.slower) {
        json_array_append_new(row ? baseline->slower : baseline->only_new,
                              label(baseline, result->name, result->choice.variant, result->choice.knobs));
    }
    return change;
}

static void list_labels(const char *opening, const char *where, const json_t *labels) {
    wgf_text list = {0};
    for (size_t i = 0; i < json_array_size(labels); i++)
        wgf_text_list(&list, json_string_value(json_array_get(labels, i)));
    if (list.length > 0) cli_message("%s in %s: %s", opening, where, wgf_text_string(&list));
    wgf_text_free(&list);
}

wgf_status cli_baseline_end(const cli_baseline *baseline, wgf_error *error) {
    if (!baseline->path) return WGF_OK;
    json_t *only_old = json_array();
    for (size_t i = 0; i < json_array_size(baseline->waiting); i++) {
        const json_t *row = json_array_get(baseline->waiting, i);
        json_array_append_new(only_old,
                              label(baseline, text_of(row, "name"), text_of(row, "variant"), text_of(row, "set")));
    }
    list_labels("timed only", baseline->path, only_old);
    json_decref(only_old);
    list_labels("timed only", "this run", baseline->only_new);
    list_labels("slower than", baseline->path, baseline->slower);
    size_t slower = json_array_size(baseline->slower);
    if (slower > 0) return wgf_fail(error, WGF_FAILED, "%zu of %zu cases got slower", slower, baseline->compared);
    if (baseline->compared == 0) cli_message("nothing was compared: the two runs have no case in common");
    return WGF_OK;
}
