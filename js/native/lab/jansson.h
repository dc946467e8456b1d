// Stands in for Jansson, with the part of its API that src/lab/files uses. JavaScript parses a case file, and builds
// these values from it (js/src/lab/cases.ts). As in Jansson, each function accepts NULL and values of other types.
#ifndef WGF_JS_LAB_JANSSON_H
#define WGF_JS_LAB_JANSSON_H

#include <stdbool.h>
#include <stddef.h>

typedef long long json_int_t;

// js/src/lab/cases.ts lists these in the same order.
typedef enum json_type {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_INTEGER,
    JSON_REAL,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} json_type;

typedef struct json_t {
    json_type type;
    const char *key;    // if it is a member of an object
    const char *string; // NULL unless it is one
    double number;      // also 0 or 1 for a boolean
    struct json_t *items;
    size_t count;
} json_t;

static inline bool json_has_type(const json_t *json, json_type type) {
    return json && json->type == type;
}

#define json_is_null(json) json_has_type(json, JSON_NULL)
#define json_is_boolean(json) json_has_type(json, JSON_BOOLEAN)
#define json_is_integer(json) json_has_type(json, JSON_INTEGER)
#define json_is_real(json) json_has_type(json, JSON_REAL)
#define json_is_string(json) json_has_type(json, JSON_STRING)
#define json_is_array(json) json_has_type(json, JSON_ARRAY)
#define json_is_object(json) json_has_type(json, JSON_OBJECT)
#define json_is_number(json) (json_is_integer(json) || json_is_real(json))
#define json_is_true(json) (json_is_boolean(json) && (json)->number != 0)
#define json_is_false(json) (json_is_boolean(json) && (json)->number == 0)

double json_number_value(const json_t *json);
#define json_real_value(json) json_number_value(json)
json_int_t json_integer_value(const json_t *json);
const char *json_string_value(const json_t *json);
size_t json_string_length(const json_t *json);

size_t json_array_size(const json_t *array);
json_t *json_array_get(const json_t *array, size_t index);

size_t json_object_size(const json_t *object);
json_t *json_object_get(const json_t *object, const char *key);

// An iterator is the member itself.
void *json_object_iter(json_t *object);
void *json_object_iter_next(json_t *object, void *at);
const char *json_object_iter_key(void *at);

#define json_object_foreach(object, name, value)                                                                       \
    for ((value) = json_object_iter(object); (value) && ((name) = (value)->key) != NULL;                               \
         (value) = json_object_iter_next(object, value))

// Values are written only to be quoted in messages, so the flags are ignored.
enum { JSON_ENCODE_ANY = 1, JSON_ENSURE_ASCII = 2 };
#define JSON_REAL_PRECISION(digits) 4
char *json_dumps(const json_t *json, size_t flags);

#endif
