// The values that templates compute with. Lists and dicts live in an arena, whose `failed` tells of lack of memory.
#ifndef WGF_TEMPLATE_VALUE_H
#define WGF_TEMPLATE_VALUE_H

#include "base/arena.h"
#include "base/error.h"

typedef enum jinja_type {
    JINJA_UNDEFINED,
    JINJA_NONE,
    JINJA_BOOL,
    JINJA_INT,
    JINJA_FLOAT,
    JINJA_STRING,
    JINJA_LIST,
    JINJA_DICT,
    JINJA_FUNCTION,
    // Only a running template makes these.
    JINJA_MACRO,
    JINJA_MODULE,
    JINJA_LOOP,
    JINJA_RANGE_FUNCTION,
    JINJA_NAMESPACE,
} jinja_type;

// The Python type that a JINJA_LIST stands for. They print, compare and add differently.
typedef enum jinja_sequence { JINJA_PLAIN_LIST, JINJA_TUPLE, JINJA_RANGE, JINJA_DICT_VIEW } jinja_sequence;

typedef struct jinja_value jinja_value;

// A string that it gives is copied at once.
typedef wgf_status (*jinja_function)(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error);

// The items of a list or dict, in the order of their insertion.
typedef struct jinja_items {
    jinja_value *values;
    const char **keys;       // a dict's
    jinja_value *other_keys; // where keys[i] is NULL: a dict written in a template may have numbers for keys
    size_t count, capacity;
    jinja_sequence sequence;
} jinja_items;

struct jinja_value {
    jinja_type type;
    union {
        bool boolean;
        int64_t integer;
        double number;
        const char *string; // UTF-8. For JINJA_UNDEFINED, what was asked for, or NULL
        jinja_items *items;
        jinja_function function;
        const struct jinja_macro *macro;
        const struct jinja_scope *module;
        const struct jinja_loop *loop;
        struct jinja_scope *attributes; // a namespace's
    };
};

jinja_value jinja_none(void);
jinja_value jinja_bool(bool boolean);
jinja_value jinja_int(int64_t integer);
jinja_value jinja_float(double number);
jinja_value jinja_string(const char *string); // borrowed, as keys are
jinja_value jinja_callable(jinja_function function);
jinja_value jinja_list(wgf_arena *arena);
jinja_value jinja_dict(wgf_arena *arena);

// Both do nothing to a list or dict that could not be allocated.
void jinja_append(wgf_arena *arena, jinja_value list, jinja_value item);
void jinja_set(wgf_arena *arena, jinja_value dict, const char *key, jinja_value item);

// JINJA_UNDEFINED if there is no such key.
jinja_value jinja_get(jinja_value dict, const char *key);

#endif
