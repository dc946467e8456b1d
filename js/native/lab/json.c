#include "jansson.h"

#include "base/arena.h"
#include "lab.h"

#include <string.h>

// ---- Building

static wgf_arena values;

static const char *keep(const char *text) {
    return text ? wgf_arena_copy(&values, text, strlen(text)) : NULL;
}

// Adds a value to `parent`, or makes a root. `number` is the value, or else how many items will be added to this one.
// NULL if out of memory.
WEB_EXPORT json_t *web_json_add(json_t *parent, const char *key, json_type type, double number, const char *string) {
    json_t *json = parent ? &parent->items[parent->count++] : wgf_arena_alloc(&values, sizeof *json);
    if (!json) return NULL;
    *json = (json_t){.type = type, .key = keep(key), .string = keep(string), .number = number};
    if (type >= JSON_ARRAY) json->items = wgf_arena_alloc(&values, (size_t)number * sizeof *json);
    return values.failed ? NULL : json;
}

WEB_EXPORT void web_json_free_all(void) {
    wgf_arena_free(&values);
}

// ---- Reading

double json_number_value(const json_t *json) {
    return json_is_number(json) ? json->number : 0;
}

json_int_t json_integer_value(const json_t *json) {
    return json_is_integer(json) ? (json_int_t)json->number : 0;
}

const char *json_string_value(const json_t *json) {
    return json ? json->string : NULL;
}

size_t json_string_length(const json_t *json) {
    return json_is_string(json) ? strlen(json->string) : 0;
}

size_t json_array_size(const json_t *array) {
    return json_is_array(array) ? array->count : 0;
}

json_t *json_array_get(const json_t *array, size_t index) {
    return index < json_array_size(array) ? &array->items[index] : NULL;
}

size_t json_object_size(const json_t *object) {
    return json_is_object(object) ? object->count : 0;
}

json_t *json_object_get(const json_t *object, const char *key) {
    for (size_t i = 0; i < json_object_size(object); i++) {
        if (strcmp(object->items[i].key, key) == 0) return &object->items[i];
    }
    return NULL;
}

void *json_object_iter(json_t *object) {
    return json_object_size(object) > 0 ? object->items : NULL;
}

void *json_object_iter_next(json_t *object, void *at) {
    json_t *next = (json_t *)at + 1;
    return next < object->items + object->count ? next : NULL;
}

const char *json_object_iter_key(void *at) {
    return ((json_t *)at)->key;
}

// ---- Writing

void web_write_string(wgf_text *json, const char *string) {
    wgf_text_printf(json, "\"");
    for (const unsigned char *letter = (const unsigned char *)string; letter && *letter; letter++) {
        if (*letter == '"' || *letter == '\\') wgf_text_printf(json, "\\");
        wgf_text_printf(json, *letter < ' ' ? "\\u%04x" : "%c", *letter);
    }
    wgf_text_printf(json, "\"");
}

static void write_value(wgf_text *text, const json_t *json) {
    if (json_is_null(json)) wgf_text_printf(text, "null");
    if (json_is_boolean(json)) wgf_text_printf(text, "%s", json_is_true(json) ? "true" : "false");
    if (json_is_number(json)) wgf_text_printf(text, "%.15g", json->number);
    if (json_is_string(json)) web_write_string(text, json->string);
    if (json->type < JSON_ARRAY) return;
    wgf_text_printf(text, "%c", json_is_array(json) ? '[' : '{');
    for (size_t i = 0; i < json->count; i++) {
        if (i > 0) wgf_text_printf(text, ", ");
        if (json->items[i].key) wgf_text_printf(text, "\"%s\": ", json->items[i].key);
        write_value(text, &json->items[i]);
    }
    wgf_text_printf(text, "%c", json_is_array(json) ? ']' : '}');
}

char *json_dumps(const json_t *json, size_t flags) {
    (void)flags;
    wgf_text text = {0};
    write_value(&text, json);
    return text.data;
}
