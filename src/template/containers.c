// Building dicts and ranges, and reaching into containers.
#include "base/array.h"
#include "base/sizes.h"
#include "template/operations.h"

#include <string.h>

// ---- Dicts

jinja_value jinja_key_at(const jinja_items *dict, size_t index) {
    return dict->keys[index] ? jinja_string(dict->keys[index]) : dict->other_keys[index];
}

static bool can_be_key(jinja_value value) {
    return value.type == JINJA_LIST ? value.items->sequence == JINJA_TUPLE : value.type != JINJA_DICT;
}

jinja_value *jinja_find_key(jinja_run *run, const jinja_items *dict, jinja_value key) {
    if (jinja_is_omitted(run, key)) return NULL;
    if (jinja_require(run, key) && !can_be_key(key)) {
        jinja_fail(run, WGF_INVALID, "%s cannot be a key", jinja_describe(key));
    }
    for (size_t i = 0; i < dict->count && run->status == WGF_OK; i++) {
        if (jinja_compare(run, JINJA_EQUAL, key, jinja_key_at(dict, i))) return &dict->values[i];
    }
    return NULL;
}

jinja_value jinja_new_dict(jinja_run *run, jinja_items pairs) {
    size_t count = pairs.count / 2;
    jinja_value dict = jinja_new_list(run, JINJA_PLAIN_LIST, count);
    const char **keys = (const char **)jinja_allocate(run, count, sizeof *keys);
    jinja_value *other_keys = jinja_allocate(run, count, sizeof *other_keys);
    if (dict.type != JINJA_LIST || !keys || !other_keys) return jinja_undefined(NULL);
    dict.type = JINJA_DICT;
    jinja_items *items = dict.items;
    items->keys = keys;
    items->other_keys = other_keys;
    items->count = 0;
    for (size_t i = 0; i < count; i++) {
        jinja_value key = pairs.values[2 * i];
        jinja_value *slot = jinja_find_key(run, items, key);
        if (!slot) {
            keys[items->count] = key.type == JINJA_STRING ? key.string : NULL;
            other_keys[items->count] = key;
            slot = &items->values[items->count++];
        }
        *slot = pairs.values[2 * i + 1];
    }
    return dict;
}

// ---- Attributes and indices

// In Python these hide a key of the same name from `dict.name`.
static bool is_dict_method(const char *name) {
    static const char methods[][11] = {"clear", "copy",    "fromkeys",   "get",    "items", "keys",
                                       "pop",   "popitem", "setdefault", "update", "values"};
    for (size_t i = 0; i < WGF_COUNT(methods); i++) {
        if (name[0] == methods[i][0] && strcmp(name, methods[i]) == 0) return true;
    }
    return false;
}

static jinja_value loop_attribute(jinja_run *run, const jinja_loop *loop, const char *name) {
    if (strcmp(name, "index0") == 0) return jinja_int(loop->index);
    if (strcmp(name, "index") == 0) return jinja_int(loop->index + 1);
    if (strcmp(name, "first") == 0) return jinja_bool(loop->index == 0);
    if (strcmp(name, "last") == 0) return jinja_bool(loop->index + 1 == loop->length);
    if (strcmp(name, "length") == 0) return jinja_int(loop->length);
    return jinja_fail(run, WGF_UNSUPPORTED, "'loop.%s' is not supported", name);
}

jinja_value jinja_attribute(jinja_run *run, jinja_value object, const char *name) {
    if (object.type == JINJA_LOOP) return loop_attribute(run, object.loop, name);
    if (!jinja_require(run, object) || object.type != JINJA_DICT) return jinja_undefined(NULL);
    if (is_dict_method(name)) {
        return jinja_fail(run, WGF_UNSUPPORTED, "'.%s' is a method of dicts; for the key, write ['%s']", name, name);
    }
    jinja_spend(run, object.items->count);
    return jinja_get(object, name);
}

static bool is_indexable(jinja_value value) {
    return value.type == JINJA_STRING || (value.type == JINJA_LIST && value.items->sequence != JINJA_DICT_VIEW);
}

jinja_value jinja_index(jinja_run *run, jinja_value object, jinja_value key) {
    if (!jinja_require(run, object) || jinja_is_omitted(run, key)) return jinja_undefined(NULL);
    if (object.type == JINJA_DICT) {
        const jinja_value *item = can_be_key(key) ? jinja_find_key(run, object.items, key) : NULL;
        return item ? *item : jinja_undefined(NULL);
    }
    if (key.type == JINJA_UNDEFINED) return key; // so that an error names the cause
    if (key.type == JINJA_STRING) return jinja_attribute(run, object, key.string);
    if (!is_indexable(object) || !jinja_is_integer(key)) return jinja_undefined(NULL);
    jinja_items items = jinja_iterate(run, object);
    int64_t index = jinja_to_integer(key);
    if (index < 0) index += (int64_t)items.count;
    return index >= 0 && index < (int64_t)items.count ? items.values[index] : jinja_undefined(NULL);
}

// ---- Ranges and slices

// Unsigned, because the distance between two integers may not fit in one.
static uint64_t range_length(int64_t start, int64_t stop, int64_t step) {
    if (step > 0) return start < stop ? wgf_ceil_div((uint64_t)stop - (uint64_t)start, (uint64_t)step) : 0;
    return start > stop ? wgf_ceil_div((uint64_t)start - (uint64_t)stop, 0 - (uint64_t)step) : 0;
}

static int64_t read_integer(jinja_run *run, jinja_value value, const char *user) {
    if (jinja_is_integer(value)) return jinja_to_integer(value);
    jinja_require(run, value);
    jinja_fail(run, WGF_INVALID, "%s takes integers, but was given %s", user, jinja_describe(value));
    return 1;
}

jinja_value jinja_range(jinja_run *run, jinja_items arguments) {
    size_t count = arguments.count;
    if (count < 1 || count > 3) return jinja_fail(run, WGF_INVALID, "range takes 1 to 3 arguments, not %zu", count);
    int64_t start = count > 1 ? read_integer(run, arguments.values[0], "range") : 0;
    int64_t stop = read_integer(run, arguments.values[count > 1], "range");
    int64_t step = count > 2 ? read_integer(run, arguments.values[2], "range") : 1;
    if (step == 0) return jinja_fail(run, WGF_INVALID, "the step of a range is zero");
    jinja_value range = jinja_new_list(run, JINJA_RANGE, range_length(start, stop, step));
    for (size_t i = 0; range.type == JINJA_LIST && i < range.items->count; i++)
        range.items->values[i] = jinja_int(i == 0 ? start : range.items->values[i - 1].integer + step);
    return range;
}

static int64_t slice_bound(jinja_run *run, jinja_value bound, int64_t count, int64_t step, bool is_start) {
    int64_t lowest = step > 0 ? 0 : -1;
    int64_t highest = lowest + count;
    if (bound.type == JINJA_NONE) return is_start == (step > 0) ? lowest : highest;
    int64_t index = read_integer(run, bound, "a slice");
    if (index < 0) index += count;
    if (index < lowest) return lowest;
    return index > highest ? highest : index;
}

jinja_value jinja_slice(jinja_run *run, jinja_value object, const jinja_value bounds[3]) {
    jinja_require(run, object);
    if (!is_indexable(object)) return jinja_fail(run, WGF_INVALID, "%s cannot be sliced", jinja_describe(object));
    int64_t step = bounds[2].type == JINJA_NONE ? 1 : read_integer(run, bounds[2], "a slice");
    if (step == 0) return jinja_fail(run, WGF_INVALID, "the step of a slice is zero");
    jinja_items items = jinja_iterate(run, object);
    int64_t start = slice_bound(run, bounds[0], (int64_t)items.count, step, true);
    int64_t stop = slice_bound(run, bounds[1], (int64_t)items.count, step, false);
    jinja_value slice = jinja_new_list(run, items.sequence, range_length(start, stop, step));
    if (slice.type != JINJA_LIST) return slice;
    for (size_t i = 0; i < slice.items->count; i++)
        slice.items->values[i] = items.values[start + (int64_t)i * step];
    if (object.type != JINJA_STRING) return slice;
    size_t mark = run->text.length;
    for (size_t i = 0; i < slice.items->count; i++)
        jinja_print(run, slice.items->values[i]);
    return jinja_take_text(run, mark);
}
