// Reading a value as another type.
#include "template/operations.h"
#include "template/unicode.h"

static const char omitted_label[] = "... if ...";

jinja_value jinja_undefined(const char *label) {
    return (jinja_value){.type = JINJA_UNDEFINED, .string = label};
}

jinja_value jinja_omitted(void) {
    return jinja_undefined(omitted_label);
}

bool jinja_is_omitted(const jinja_run *run, jinja_value value) {
    return value.type == JINJA_UNDEFINED && (run->is_chat || value.string == omitted_label);
}

bool jinja_require(jinja_run *run, jinja_value value) {
    if (value.type != JINJA_UNDEFINED) return run->status == WGF_OK;
    if (value.string) {
        jinja_fail(run, WGF_INVALID, "'%s' is undefined", value.string);
    } else {
        jinja_fail(run, WGF_INVALID, "a value is undefined");
    }
    return false;
}

const char *jinja_describe(jinja_value value) {
    static const char *const sequences[] = {"a list", "a tuple", "a range", "a view of a dict"};
    switch (value.type) {
    case JINJA_UNDEFINED: break;
    case JINJA_NONE: return "none";
    case JINJA_BOOL: return "a bool";
    case JINJA_INT: return "an integer";
    case JINJA_FLOAT: return "a float";
    case JINJA_STRING: return "a string";
    case JINJA_LIST: return sequences[value.items->sequence];
    case JINJA_DICT: return "a dict";
    case JINJA_RANGE_FUNCTION:
    case JINJA_FUNCTION: return "a function";
    case JINJA_MACRO: return "a macro";
    case JINJA_MODULE: return "an imported template";
    case JINJA_NAMESPACE: return "a namespace";
    case JINJA_LOOP: return "a loop";
    }
    return "an undefined value";
}

bool jinja_is_integer(jinja_value value) {
    return value.type == JINJA_INT || value.type == JINJA_BOOL;
}

bool jinja_is_number(jinja_value value) {
    return jinja_is_integer(value) || value.type == JINJA_FLOAT;
}

int64_t jinja_to_integer(jinja_value value) {
    return value.type == JINJA_BOOL ? value.boolean : value.integer;
}

double jinja_to_float(jinja_value value) {
    return value.type == JINJA_FLOAT ? value.number : (double)jinja_to_integer(value);
}

bool jinja_is_true(jinja_run *run, jinja_value value) {
    if (jinja_is_omitted(run, value) || !jinja_require(run, value)) return false;
    if (jinja_is_number(value)) return jinja_to_float(value) != 0;
    if (value.type == JINJA_STRING) return value.string[0] != '\0';
    if (value.type == JINJA_LIST || value.type == JINJA_DICT) return value.items->count > 0;
    return value.type != JINJA_NONE;
}

static jinja_items characters_of(jinja_run *run, const char *string) {
    size_t length = jinja_measure(run, string);
    jinja_items characters = {.values = jinja_allocate(run, length, sizeof(jinja_value))};
    char *bytes = jinja_allocate(run, length, 2); // room for a zero after each
    if (!characters.values || !bytes) return (jinja_items){0};
    while (*string) {
        characters.values[characters.count++] = jinja_string(bytes);
        for (size_t size = jinja_character_size(string); size > 0; size--)
            *bytes++ = *string++;
        bytes++;
    }
    return characters;
}

static jinja_items keys_of(jinja_run *run, const jinja_items *dict) {
    jinja_items keys = {.values = jinja_allocate(run, dict->count, sizeof(jinja_value))};
    for (; keys.values && keys.count < dict->count; keys.count++)
        keys.values[keys.count] = jinja_key_at(dict, keys.count);
    return keys;
}

jinja_items jinja_iterate(jinja_run *run, jinja_value value) {
    if (jinja_is_omitted(run, value) || !jinja_require(run, value)) return (jinja_items){0};
    if (value.type == JINJA_LIST) return *value.items;
    if (value.type == JINJA_STRING) return characters_of(run, value.string);
    if (value.type == JINJA_DICT) return keys_of(run, value.items);
    jinja_fail(run, WGF_INVALID, "%s has no items", jinja_describe(value));
    return (jinja_items){0};
}
