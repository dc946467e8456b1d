// Case files, built in or the caller's.
#include "base/embedded.h"
#include "lab.h"

#include <string.h>

extern const wgf_embedded_file lab_case_files[];

lab_cases web_cases;
static wgf_error failure;

// NULL past the last.
WEB_EXPORT const char *web_case_file_name(size_t index) {
    return lab_case_files[index].name;
}

WEB_EXPORT const char *web_case_file_text(size_t index) {
    return lab_case_files[index].text;
}

// These two give NULL, or what is wrong. `op`, which may be NULL, is the operator of cases that state none.
WEB_EXPORT const char *web_cases_read(json_t *root, const char *path, const char *op) {
    size_t first = web_cases.count;
    if (lab_cases_read(&web_cases, root, path, &failure) != WGF_OK) return failure.message;
    for (lab_case *added = web_cases.items + first; added < web_cases.items + web_cases.count; added++) {
        if (!added->op && op) added->op = wgf_arena_copy(&web_cases.arena, op, strlen(op));
        if (!added->op) return "a case names no operator; give one under the key \"wgflash\", or as the option op";
    }
    return NULL;
}

WEB_EXPORT const char *web_case_validate(size_t index) {
    return lab_validate(&web_cases.items[index], &failure) == WGF_OK ? NULL : failure.message;
}

// A JSON list.
WEB_EXPORT const char *web_cases_describe(void) {
    static wgf_text json;
    wgf_text_clear(&json);
    wgf_text_printf(&json, "[");
    for (size_t i = 0; i < web_cases.count; i++) {
        const lab_case *source = &web_cases.items[i];
        wgf_text_printf(&json, "%s{\"name\": ", i ? ", " : "");
        web_write_string(&json, source->name);
        web_write_member(&json, "op", source->op);
        if (source->preset) web_write_member(&json, "preset", source->preset);
        wgf_text_printf(&json, "}");
    }
    wgf_text_printf(&json, "]");
    return wgf_text_string(&json);
}
