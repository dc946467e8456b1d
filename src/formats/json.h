// JSON files, through Jansson.
#ifndef WGF_FORMATS_JSON_H
#define WGF_FORMATS_JSON_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

// Reads a file of at most 64 MiB, in any encoding of encoding.h. The sentence names the path, line and column.
// Release *root with json_decref; it is NULL after a failure.
wgf_status wgf_json_load(const char *path, json_t **root, wgf_error *error);

// Members of an object. One that is absent or null leaves the result alone; one of another type is refused with its
// name and value.
wgf_status wgf_json_flag(const json_t *object, const char *name, bool *flag, wgf_error *error);
wgf_status wgf_json_count(const json_t *object, const char *name, uint32_t *count, wgf_error *error);
wgf_status wgf_json_text(const json_t *object, const char *name, const char **text, wgf_error *error);

// Fails with "NAME is VALUE; it must be WANTED". `value` is NULL if it is missing.
wgf_status wgf_json_refuse(const char *name, const json_t *value, const char *wanted, wgf_error *error);

static inline bool wgf_json_is_count(const json_t *value) {
    return json_is_integer(value) && json_integer_value(value) >= 0 && json_integer_value(value) <= INT32_MAX;
}

// The same, or a real with such a value: some tools write 256 as 256.0.
bool wgf_json_is_whole(const json_t *value);

static inline bool wgf_json_is_absent(const json_t *value) {
    return !value || json_is_null(value);
}

#endif
