// The methods of dicts and strings.
#include "base/array.h"
#include "template/operations.h"
#include "template/unicode.h"

#include <string.h>

// ---- Dicts

static jinja_value pair_of(jinja_run *run, jinja_value first, jinja_value second) {
    jinja_value pair = jinja_new_list(run, JINJA_TUPLE, 2);
    if (pair.type != JINJA_LIST) return pair;
    pair.items->values[0] = first;
    pair.items->values[1] = second;
    return pair;
}

static jinja_value view_of(jinja_run *run, const jinja_items *dict, bool keys, bool values) {
    jinja_value view = jinja_new_list(run, JINJA_DICT_VIEW, dict->count);
    for (size_t i = 0; view.type == JINJA_LIST && i < dict->count; i++) {
        jinja_value key = jinja_key_at(dict, i);
        jinja_value item = values ? dict->values[i] : key;
        view.items->values[i] = keys && values ? pair_of(run, key, item) : item;
    }
    return view;
}

static jinja_value dict_items(jinja_run *run, jinja_value dict, const jinja_value *arguments) {
    (void)arguments;
    return view_of(run, dict.items, true, true);
}

static jinja_value dict_keys(jinja_run *run, jinja_value dict, const jinja_value *arguments) {
    (void)arguments;
    return view_of(run, dict.items, true, false);
}

static jinja_value dict_values(jinja_run *run, jinja_value dict, const jinja_value *arguments) {
    (void)arguments;
    return view_of(run, dict.items, false, true);
}

static jinja_value dict_get(jinja_run *run, jinja_value dict, const jinja_value *arguments) {
    const jinja_value *found = jinja_find_key(run, dict.items, arguments[0]);
    return found ? *found : arguments[1];
}

// ---- Strings

static jinja_value change_case(jinja_run *run, jinja_value input, char from, char to) {
    const char *string = jinja_to_string(run, input);
    size_t length = jinja_measure(run, string);
    char *changed = jinja_allocate(run, length + 1, 1);
    for (size_t i = 0; changed && i < length; i++) {
        char c = string[i];
        if (!jinja_is_ascii(c)) return jinja_fail(run, WGF_UNSUPPORTED, "the case of non-ASCII text is not supported");
        changed[i] = (char)(c >= from && c < from + 26 ? c - from + to : c);
    }
    return jinja_string(changed);
}

jinja_value jinja_upper(jinja_run *run, jinja_value value) {
    return change_case(run, value, 'a', 'A');
}

jinja_value jinja_lower(jinja_run *run, jinja_value value) {
    return change_case(run, value, 'A', 'a');
}

static jinja_value string_upper(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    (void)arguments;
    return jinja_upper(run, string);
}

static jinja_value string_lower(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    (void)arguments;
    return jinja_lower(run, string);
}

// "" after a failure.
static const char *text_of(jinja_run *run, jinja_value argument) {
    if (argument.type == JINJA_STRING) return argument.string;
    jinja_fail(run, WGF_INVALID, "a string is needed, not %s", jinja_describe(argument));
    return "";
}

// Whether the character at `at` is one of `characters`, or white space if that is none.
static bool is_among(jinja_run *run, const char *at, jinja_value characters) {
    if (characters.type == JINJA_NONE) return jinja_space_size(at) > 0;
    char character[5] = {0};
    memcpy(character, at, jinja_character_size(at));
    const char *set = text_of(run, characters);
    return jinja_measure(run, set) > 0 && strstr(set, character);
}

static jinja_value strip(jinja_run *run, const char *string, jinja_value characters, bool left, bool right) {
    const char *start = string;
    while (left && *start && jinja_spend(run, 1) && is_among(run, start, characters))
        start += jinja_character_size(start);
    const char *end = start + jinja_measure(run, start);
    while (right && end > start && jinja_spend(run, 1)) {
        const char *last = jinja_previous_character(start, end);
        if (!is_among(run, last, characters)) break;
        end = last;
    }
    return jinja_new_string(run, start, (size_t)(end - start));
}

static jinja_value string_strip(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    return strip(run, string.string, arguments[0], true, true);
}

static jinja_value string_lstrip(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    return strip(run, string.string, arguments[0], true, false);
}

static jinja_value string_rstrip(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    return strip(run, string.string, arguments[0], false, true);
}

// `affixes` is a string, or a tuple of them.
static jinja_value has_affix(jinja_run *run, const char *string, jinja_value affixes, bool at_end) {
    bool is_tuple = affixes.type == JINJA_LIST && affixes.items->sequence == JINJA_TUPLE;
    jinja_items items = is_tuple ? *affixes.items : (jinja_items){.values = &affixes, .count = 1};
    size_t length = jinja_measure(run, string);
    for (size_t i = 0; i < items.count && jinja_spend(run, 1); i++) {
        const char *affix = text_of(run, items.values[i]);
        size_t size = jinja_measure(run, affix);
        if (size <= length && memcmp(string + (at_end ? length - size : 0), affix, size) == 0) return jinja_bool(true);
    }
    return jinja_bool(false);
}

static jinja_value string_startswith(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    return has_affix(run, string.string, arguments[0], false);
}

static jinja_value string_endswith(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    return has_affix(run, string.string, arguments[0], true);
}

// The first `separator` in `text`, or the first white space if that is NULL; else the end of the text.
static const char *find_separator(jinja_run *run, const char *text, const char *separator, size_t size) {
    while (*text && jinja_spend(run, 1 + size / 16) &&
           (separator ? strncmp(text, separator, size) != 0 : jinja_space_size(text) == 0))
        text++;
    return text;
}

// Counts the parts, and also stores them unless `parts` is NULL.
static size_t split(jinja_run *run, const char *at, const char *separator, int64_t most_cuts, jinja_value *parts) {
    size_t size = separator ? strlen(separator) : 0;
    size_t count = 0;
    while (run->status == WGF_OK) {
        if (!separator) at = jinja_skip_spaces(at);
        if (!separator && !*at) break;
        const char *end = (int64_t)count == most_cuts ? at + strlen(at) : find_separator(run, at, separator, size);
        if (parts) parts[count] = jinja_new_string(run, at, (size_t)(end - at));
        count++;
        if (!*end || run->status != WGF_OK) break;
        at = end + size;
    }
    return count;
}

static jinja_value string_split(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    const char *separator = arguments[0].type == JINJA_NONE ? NULL : text_of(run, arguments[0]);
    if (separator && !*separator) return jinja_fail(run, WGF_UNSUPPORTED, "searching for '' is not supported");
    if (arguments[1].type != JINJA_NONE && !jinja_is_integer(arguments[1]))
        return jinja_fail(run, WGF_INVALID, "a count is needed, not %s", jinja_describe(arguments[1]));
    int64_t most_cuts = arguments[1].type == JINJA_NONE ? -1 : jinja_to_integer(arguments[1]);
    jinja_measure(run, string.string);
    jinja_value list = jinja_new_list(run, JINJA_PLAIN_LIST, split(run, string.string, separator, most_cuts, NULL));
    if (list.type == JINJA_LIST) split(run, string.string, separator, most_cuts, list.items->values);
    return list;
}

static jinja_value string_replace(jinja_run *run, jinja_value string, const jinja_value *arguments) {
    jinja_value old_and_count[] = {jinja_string(text_of(run, arguments[0])), arguments[2]};
    const char *replacement = text_of(run, arguments[1]);
    jinja_items parts = jinja_iterate(run, string_split(run, string, old_and_count));
    size_t mark = run->text.length;
    for (size_t i = 0; i < parts.count && run->status == WGF_OK; i++) {
        if (i > 0) jinja_write_string(run, replacement);
        jinja_print(run, parts.values[i]);
    }
    return jinja_take_text(run, mark);
}

// ---- Calling

enum { MAX_ARGUMENTS = 3 };

static const struct {
    jinja_type type;
    const char *name;
    size_t least, most; // arguments; those left out are none
    jinja_value (*call)(jinja_run *run, jinja_value object, const jinja_value *arguments);
} methods[] = {
    {JINJA_DICT, "get", 1, 2, dict_get},
    {JINJA_DICT, "items", 0, 0, dict_items},
    {JINJA_DICT, "keys", 0, 0, dict_keys},
    {JINJA_DICT, "values", 0, 0, dict_values},
    {JINJA_STRING, "endswith", 1, 1, string_endswith},
    {JINJA_STRING, "lower", 0, 0, string_lower},
    {JINJA_STRING, "lstrip", 0, 1, string_lstrip},
    {JINJA_STRING, "replace", 2, 3, string_replace},
    {JINJA_STRING, "rstrip", 0, 1, string_rstrip},
    {JINJA_STRING, "split", 0, 2, string_split},
    {JINJA_STRING, "startswith", 1, 1, string_startswith},
    {JINJA_STRING, "strip", 0, 1, string_strip},
    {JINJA_STRING, "upper", 0, 0, string_upper},
};

jinja_value jinja_call_method(jinja_run *run, jinja_value object, const char *name, jinja_items arguments) {
    if (run->status != WGF_OK) return jinja_undefined(NULL);
    for (size_t i = 0; i < WGF_COUNT(methods); i++) {
        if (methods[i].type != object.type || strcmp(methods[i].name, name) != 0) continue;
        if (arguments.count < methods[i].least) return jinja_fail(run, WGF_INVALID, "'%s' lacks an argument", name);
        if (arguments.count > methods[i].most)
            return jinja_fail(run, WGF_UNSUPPORTED, "argument %zu of '%s' is not supported", methods[i].most + 1, name);
        jinja_value given[MAX_ARGUMENTS];
        for (size_t k = 0; k < MAX_ARGUMENTS; k++)
            given[k] = k < arguments.count ? arguments.values[k] : jinja_none();
        return methods[i].call(run, object, given);
    }
    return jinja_fail(run, WGF_UNSUPPORTED, "the method '%s' of %s is not supported", name, jinja_describe(object));
}
