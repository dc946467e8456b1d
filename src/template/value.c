#include "template/value.h"

#include <string.h>

jinja_value jinja_none(void) {
    return (jinja_value){.type = JINJA_NONE};
}

jinja_value jinja_bool(bool boolean) {
    return (jinja_value){.type = JINJA_BOOL, .boolean = boolean};
}

jinja_value jinja_int(int64_t integer) {
    return (jinja_value){.type = JINJA_INT, .integer = integer};
}

jinja_value jinja_float(double number) {
    return (jinja_value){.type = JINJA_FLOAT, .number = number};
}

jinja_value jinja_string(const char *string) {
    return (jinja_value){.type = string ? JINJA_STRING : JINJA_UNDEFINED, .string = string};
}

jinja_value jinja_callable(jinja_function function) {
    return (jinja_value){.type = JINJA_FUNCTION, .function = function};
}

static jinja_value container(wgf_arena *arena, jinja_type type) {
    jinja_items *items = wgf_arena_alloc(arena, sizeof *items);
    return (jinja_value){.type = items ? type : JINJA_UNDEFINED, .items = items};
}

jinja_value jinja_list(wgf_arena *arena) {
    return container(arena, JINJA_LIST);
}

jinja_value jinja_dict(wgf_arena *arena) {
    return container(arena, JINJA_DICT);
}

static void *enlarged(wgf_arena *arena, const void *array, size_t count, size_t capacity, size_t item_size) {
    void *copy = wgf_arena_alloc(arena, capacity * item_size);
    if (copy && count > 0) memcpy(copy, array, count * item_size);
    return copy;
}

static bool make_room(wgf_arena *arena, jinja_items *items, bool keyed) {
    size_t count = items->count;
    if (count < items->capacity) return true;
    jinja_items next = *items;
    next.capacity = 2 * count + 4;
    next.values = enlarged(arena, items->values, count, next.capacity, sizeof *next.values);
    if (keyed) next.keys = (const char **)enlarged(arena, (void *)items->keys, count, next.capacity, sizeof(char *));
    if (!next.values || (keyed && !next.keys)) return false;
    *items = next;
    return true;
}

void jinja_append(wgf_arena *arena, jinja_value list, jinja_value item) {
    if (list.type == JINJA_LIST && make_room(arena, list.items, false)) list.items->values[list.items->count++] = item;
}

static jinja_value *find(const jinja_items *items, const char *key) {
    for (size_t i = 0; i < items->count; i++) {
        const char *other = items->keys[i];
        if (other && other[0] == key[0] && strcmp(other, key) == 0) return &items->values[i];
    }
    return NULL;
}

void jinja_set(wgf_arena *arena, jinja_value dict, const char *key, jinja_value item) {
    if (dict.type != JINJA_DICT || !key) return;
    jinja_value *known = find(dict.items, key);
    if (known) {
        *known = item;
    } else if (make_room(arena, dict.items, true)) {
        dict.items->keys[dict.items->count] = key;
        dict.items->values[dict.items->count++] = item;
    }
}

jinja_value jinja_get(jinja_value dict, const char *key) {
    const jinja_value *known = dict.type == JINJA_DICT ? find(dict.items, key) : NULL;
    return known ? *known : (jinja_value){.type = JINJA_UNDEFINED, .string = NULL};
}
