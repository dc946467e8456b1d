#include "formats/json.h"

#include "formats/file.h"

#include <stdlib.h>

enum { MAX_JSON_BYTES = 64 << 20 };

wgf_status wgf_json_load(const char *path, json_t **root, wgf_error *error) {
    *root = NULL;
    wgf_text text = {0};
    wgf_status status = wgf_file_read_text(path, MAX_JSON_BYTES, &text, error);
    if (status == WGF_OK) {
        json_error_t problem;
        *root = json_loadb(wgf_text_string(&text), text.length, 0, &problem);
        // transformers writes 10^30 in digits, which only a real can hold.
        if (!*root && json_error_code(&problem) == json_error_numeric_overflow)
            *root = json_loadb(wgf_text_string(&text), text.length, JSON_DECODE_INT_AS_REAL, &problem);
        if (!*root) {
            status = wgf_fail(error, WGF_INVALID, "%s: not valid JSON at line %d, column %d: %s", path, problem.line,
                              problem.column, problem.text);
        }
    }
    wgf_text_free(&text);
    return status;
}

wgf_status wgf_json_refuse(const char *name, const json_t *value, const char *wanted, wgf_error *error) {
    char *shown = value ? json_dumps(value, JSON_ENCODE_ANY) : NULL;
    wgf_error_set(error, WGF_INVALID, "%.100s is %.100s; it must be %s", name, shown ? shown : "missing", wanted);
    free(shown);
    return WGF_INVALID;
}

wgf_status wgf_json_flag(const json_t *object, const char *name, bool *flag, wgf_error *error) {
    const json_t *value = json_object_get(object, name);
    if (wgf_json_is_absent(value)) return WGF_OK;
    if (!json_is_boolean(value)) return wgf_json_refuse(name, value, "true or false", error);
    *flag = json_is_true(value);
    return WGF_OK;
}

bool wgf_json_is_whole(const json_t *value) {
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= INT32_MAX && number == (uint32_t)number;
}

wgf_status wgf_json_count(const json_t *object, const char *name, uint32_t *count, wgf_error *error) {
    const json_t *value = json_object_get(object, name);
    if (wgf_json_is_absent(value)) return WGF_OK;
    if (!wgf_json_is_whole(value)) return wgf_json_refuse(name, value, "a whole number from 0 to 2147483647", error);
    *count = (uint32_t)json_number_value(value);
    return WGF_OK;
}

wgf_status wgf_json_text(const json_t *object, const char *name, const char **text, wgf_error *error) {
    const json_t *value = json_object_get(object, name);
    if (wgf_json_is_absent(value)) return WGF_OK;
    if (!json_is_string(value)) return wgf_json_refuse(name, value, "a string", error);
    *text = json_string_value(value);
    return WGF_OK;
}
