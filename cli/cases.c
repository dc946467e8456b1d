#include "cases.h"

#include "arguments.h"
#include "base/array.h"
#include "base/embedded.h"
#include "formats/file.h"
#include "formats/json.h"
#include "lab/models/bench.h"
#include "lab/op.h"
#include "lab/trial.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Each is in a folder named after its operator.
extern const wgf_embedded_file lab_case_files[];

typedef struct search {
    const char *file_name;
    const char *op; // from --op
    lab_cases *cases;
    wgf_error *error;
} search;

wgf_status cli_unknown_op(const char *what, const char *name, wgf_error *error) {
    wgf_text names = {0};
    lab_list_op_names(&names);
    wgf_error_set(error, WGF_INVALID, "%s \"%s\"; the operators are %s", what, name, wgf_text_string(&names));
    wgf_text_free(&names);
    return WGF_INVALID;
}

// ---- Reading

// A standard name has a domain. Its cases are skipped if we lack it, whereas any other unknown name is a mistake.
static bool may_be_op(const char *name) {
    bool has_domain = strncmp(name, "ai.onnx.", strlen("ai.onnx.")) == 0 || strncmp(name, "com.", strlen("com.")) == 0;
    return has_domain || lab_op_by_name(name, NULL);
}

// Cuts the last part off `path`, and returns that part.
static const char *cut_last_part(char *path) {
    char *slash = strrchr(path, '/');
    if (!slash) return path;
    *slash = '\0';
    return slash + 1;
}

// Reads a file's cases. One that does not state its operator gets `op`.
static wgf_status add_cases(const search *s, json_t *root, const char *path, const char *op) {
    size_t first = s->cases->count;
    WGF_TRY(lab_cases_read(s->cases, root, path, s->error));
    for (lab_case *added = s->cases->items + first; added < s->cases->items + s->cases->count; added++) {
        if (!added->op && !may_be_op(op)) {
            return wgf_fail(s->error, WGF_INVALID,
                            "%s: neither the file, a manifest nor its folder names an operator; give one with --op",
                            path);
        }
        if (!added->op) added->op = wgf_arena_copy(&s->cases->arena, op, strlen(op));
        if (!added->op) return wgf_fail_memory(s->error);
        if (may_be_op(added->op)) continue;
        cli_unknown_op("there is no operator", added->op, s->error);
        return wgf_fail(s->error, WGF_INVALID, "%s: case \"%s\": %s", path, added->name, s->error->message);
    }
    return WGF_OK;
}

// Adds those of operator `op`, or all if that is NULL.
static wgf_status add_built_in(const search *s, const char *op) {
    for (const wgf_embedded_file *file = lab_case_files; file->name; file++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s", file->name);
        if (strcmp(cut_last_part(path), s->file_name) != 0) continue;
        const char *folder = cut_last_part(path);
        if (op && strcmp(op, folder) != 0) continue;
        json_t *root = json_loads(file->text, 0, NULL);
        wgf_status status = add_cases(s, root, file->name, folder);
        json_decref(root);
        WGF_TRY(status);
    }
    for (const lab_model_kind *const *kind = lab_model_kinds; *kind; kind++) {
        bool wanted = strcmp(s->file_name, "bench.json") == 0 && (!op || strcmp(op, (*kind)->op) == 0);
        for (const lab_case *source = (*kind)->cases; wanted && source->name; source++) {
            if (!WGF_RESERVE(s->cases->items, s->cases->capacity, s->cases->count + 1))
                return wgf_fail_memory(s->error);
            s->cases->items[s->cases->count++] = *source;
        }
    }
    return WGF_OK;
}

// The operator that a manifest beside the file names, or else the name of the file's folder.
static wgf_status find_op_beside(const char *path, wgf_text *op, wgf_error *error) {
    char folder[PATH_MAX], manifest_path[PATH_MAX + 16];
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash + 1 - path) : 0;
    snprintf(manifest_path, sizeof manifest_path, "%.*s.", folder_length, path);
    if (!realpath(manifest_path, folder)) return WGF_OK;
    snprintf(manifest_path, sizeof manifest_path, "%.*smanifest.json", folder_length, path);

    json_t *manifest = NULL;
    if (wgf_is_file(manifest_path)) WGF_TRY(wgf_json_load(manifest_path, &manifest, error));
    const char *domain = json_string_value(json_object_get(manifest, "domain"));
    const char *name = json_string_value(json_object_get(manifest, "name"));
    if (name && domain && *domain) wgf_text_printf(op, "%s.", domain);
    wgf_text_printf(op, "%s", name ? name : cut_last_part(folder));
    json_decref(manifest);
    return WGF_OK;
}

static wgf_status add_file(const search *s, const char *path) {
    json_t *root = NULL;
    wgf_text op = {0};
    wgf_status status = wgf_json_load(path, &root, s->error);
    if (status == WGF_OK && !s->op) status = find_op_beside(path, &op, s->error);
    if (status == WGF_OK) status = add_cases(s, root, path, s->op ? s->op : wgf_text_string(&op));
    wgf_text_free(&op);
    json_decref(root);
    return status;
}

// Adds the folder's file, and that of each folder in it.
static wgf_status add_folder(const search *s, const char *folder) {
    wgf_text literal = {0};
    for (const char *letter = folder; *letter; letter++)
        wgf_text_printf(&literal, "%s%c", strchr("\\*?[", *letter) ? "\\" : "", *letter);
    if (literal.failed) return wgf_fail_memory(s->error);
    glob_t found = {0};
    for (int depth = 0; depth <= 1; depth++) {
        char pattern[2 * PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s%s%s%s", literal.data, folder[strlen(folder) - 1] == '/' ? "" : "/",
                 depth ? "*/" : "", s->file_name);
        glob(pattern, found.gl_pathc ? GLOB_APPEND : 0, NULL, &found);
    }
    wgf_status status = WGF_OK;
    if (found.gl_pathc == 0) {
        status = wgf_fail(s->error, WGF_INVALID, "%s: there is no %s in it or its folders", folder, s->file_name);
    }
    for (size_t i = 0; i < found.gl_pathc && status == WGF_OK; i++)
        status = add_file(s, found.gl_pathv[i]);
    globfree(&found);
    wgf_text_free(&literal);
    return status;
}

static wgf_status add_operand(const search *s, const char *operand) {
    if (lab_op_by_name(operand, NULL) || lab_model_kind_of(operand)) return add_built_in(s, operand);
    if (wgf_is_folder(operand)) return add_folder(s, operand);
    if (wgf_is_file(operand) || strchr(operand, '/') || strstr(operand, ".json")) return add_file(s, operand);
    return cli_unknown_op("there is no operator, file or folder", operand, s->error);
}

// ---- Selecting

static bool is_whole_name(const lab_cases *cases, const char *text, size_t length) {
    for (size_t i = 0; i < cases->count; i++) {
        if (cli_item_is(text, length, cases->items[i].name)) return true;
    }
    return false;
}

static bool passes_filter(const cli_arguments *arguments, const lab_cases *cases, const char *name) {
    const char *list = NULL, *text = NULL;
    size_t length = 0;
    for (size_t i = 0; (list = cli_value_at(arguments, "filter", i)); i++) {
        while (cli_next_item(&list, &text, &length)) {
            if (cli_item_is(text, length, name)) return true;
            if (memmem(name, strlen(name), text, length) && !is_whole_name(cases, text, length)) return true;
        }
    }
    return !cli_value(arguments, "filter");
}

static bool has_label(const char *label, const char *wanted) {
    return !wanted || (label && strcmp(label, wanted) == 0);
}

static wgf_status refuse_selection(const cli_arguments *arguments, size_t count, wgf_error *error) {
    static const char *const options[] = {"suite", "preset", "filter", NULL};
    wgf_text given = {0};
    for (const char *const *option = options; *option; option++) {
        const char *value = cli_value(arguments, *option);
        if (value) wgf_text_printf(&given, " --%s \"%s\"", *option, value);
    }
    wgf_error_set(error, WGF_INVALID, "none of the %zu cases matches%s", count, wgf_text_string(&given));
    wgf_text_free(&given);
    return WGF_INVALID;
}

static wgf_status select_cases(const cli_arguments *arguments, lab_cases *cases, wgf_error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < cases->count; i++) {
        lab_case candidate = cases->items[i];
        if (!has_label(candidate.suite, cli_value(arguments, "suite")) ||
            !has_label(candidate.preset, cli_value(arguments, "preset")) ||
            !passes_filter(arguments, cases, candidate.name)) {
            continue;
        }
        wgf_status status = lab_validate(&candidate, error);
        if (status != WGF_OK) {
            return wgf_fail(error, status, "%s: case \"%s\": %s", candidate.source, candidate.name, error->message);
        }
        // A swap, since the filter must still see every name.
        cases->items[i] = cases->items[kept];
        cases->items[kept++] = candidate;
    }
    if (kept == 0) return refuse_selection(arguments, cases->count, error);
    cases->count = kept;
    return WGF_OK;
}

wgf_status cli_gather_cases(const cli_arguments *arguments, const char *file_name, lab_cases *cases, wgf_error *error) {
    search s = {file_name, cli_value(arguments, "op"), cases, error};
    if (s.op && !may_be_op(s.op)) return cli_unknown_op("--op is", s.op, error);
    if (cli_operand_count(arguments) == 0) WGF_TRY(s.op ? add_operand(&s, s.op) : add_built_in(&s, NULL));
    for (size_t i = 0; i < cli_operand_count(arguments); i++)
        WGF_TRY(add_operand(&s, cli_operand(arguments, i)));
    return select_cases(arguments, cases, error);
}

wgf_status cli_read_cases(const char *operand, const char *op, const char *file_name, lab_cases *cases,
                          wgf_error *error) {
    return add_operand(&(search){file_name, op, cases, error}, operand);
}

wgf_status cli_read_attrs(const cli_arguments *arguments, wgf_arena *arena, const lab_attr **attrs, size_t *count,
                          wgf_error *error) {
    *count = cli_operand_count(arguments) - 1;
    lab_attr *read = wgf_arena_alloc(arena, *count * sizeof *read);
    if (!read) return wgf_fail_memory(error);
    *attrs = read;
    for (size_t i = 0; i < *count; i++) {
        const char *word = cli_operand(arguments, i + 1), *equals = strchr(word, '=');
        if (!equals) return wgf_fail(error, WGF_INVALID, "\"%s\" is not of the form option=value", word);
        read[i] = (lab_attr){wgf_arena_copy(arena, word, (size_t)(equals - word)), equals + 1};
        if (!read[i].name) return wgf_fail_memory(error);
    }
    return WGF_OK;
}
