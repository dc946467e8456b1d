#include "formats/json.h"

#include "formats/file.h"

enum { MAX_JSON_BYTES = 64 << 20 };

wgf_status wgf_json_load(const char *path, json_t **root, wgf_error *error) {
    *root = NULL;
    wgf_text text = {0};
    wgf_status status = wgf_file_read_text(path, MAX_JSON_BYTES, &text, error);
    if (status == WGF_OK) {
        json_error_t problem;
        *root = json_loadb(wgf_text_string(&text), text.length, 0, &problem);
        if (!*root) {
            status = wgf_fail(error, WGF_INVALID, "%s: not valid JSON at line %d, column %d: %s", path, problem.line,
                              problem.column, problem.text);
        }
    }
    wgf_text_free(&text);
    return status;
}
