#include "template/filters.h"

#include "base/array.h"
#include "template/number.h"
#include "template/operations.h"
#include "template/unicode.h"

#include <math.h>
#include <string.h>

static bool is_set(jinja_run *run, const jinja_value *flag) {
    return flag && jinja_is_true(run, *flag);
}

// ---- Text

static jinja_value filter_upper(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return jinja_upper(run, input);
}

static jinja_value filter_lower(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return jinja_lower(run, input);
}

static jinja_value trimmed(jinja_run *run, const char *string) {
    return jinja_call_method(run, jinja_string(string), "strip", (jinja_items){0});
}

static jinja_value filter_trim(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return trimmed(run, jinja_to_string(run, input));
}

// A string is itself, and a number that many spaces.
static jinja_value indentation(jinja_run *run, jinja_value width) {
    return width.type == JINJA_STRING ? width : jinja_calculate(run, JINJA_MULTIPLY, jinja_string(" "), width);
}

static jinja_value filter_indent(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    jinja_require(run, input);
    if (input.type != JINJA_STRING) return jinja_fail(run, WGF_INVALID, "%s cannot be indented", jinja_describe(input));
    jinja_value indent = indentation(run, arguments[0] ? *arguments[0] : jinja_int(4));
    bool indents_blank = is_set(run, arguments[2]);
    size_t mark = run->text.length;
    if (is_set(run, arguments[1])) jinja_print(run, indent);
    for (const char *at = input.string; run->status == WGF_OK;) {
        const char *line = at;
        while (*at && !jinja_line_break_size(at))
            at++;
        if (line > input.string && (at > line || indents_blank)) jinja_print(run, indent);
        jinja_write(run, line, (size_t)(at - line));
        // Jinja adds "\n" before it splits the lines, and a last "\r" merges with that.
        if (*at == '\0' || strcmp(at, "\r") == 0) break;
        jinja_write_string(run, "\n");
        at += jinja_line_break_size(at);
    }
    return jinja_take_text(run, mark);
}

static jinja_value filter_string(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return jinja_string(jinja_to_string(run, input));
}

static jinja_value filter_tojson(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    // jinja2's own is meant for HTML, and writes other text.
    if (!run->is_chat) return jinja_fail(run, WGF_UNSUPPORTED, "the filter 'tojson' is only for chat templates");
    if (is_set(run, arguments[0])) return jinja_fail(run, WGF_UNSUPPORTED, "'ensure_ascii' is not supported");
    bool indents = arguments[1] && arguments[1]->type != JINJA_NONE;
    const char *indent = indents ? jinja_to_string(run, indentation(run, *arguments[1])) : NULL;
    size_t mark = run->text.length;
    jinja_print_json(run, input, indent);
    return jinja_take_text(run, mark);
}

// ---- Sequences

static jinja_value filter_length(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    if (input.type == JINJA_DICT) return jinja_int((int64_t)input.items->count);
    if (input.type != JINJA_STRING) return jinja_int((int64_t)jinja_iterate(run, input).count);
    int64_t count = 0;
    for (const char *at = input.string; *at && jinja_spend(run, 1); at += jinja_character_size(at))
        count++;
    return jinja_int(count);
}

static jinja_value filter_list(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    jinja_items items = jinja_iterate(run, input);
    jinja_value list = jinja_new_list(run, JINJA_PLAIN_LIST, items.count);
    for (size_t i = 0; list.type == JINJA_LIST && i < items.count; i++)
        list.items->values[i] = items.values[i];
    return list;
}

static jinja_value filter_first(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    jinja_items items = jinja_iterate(run, input);
    return items.count > 0 ? items.values[0] : jinja_undefined("[] | first");
}

static jinja_value filter_last(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    jinja_items items = jinja_iterate(run, input);
    return items.count > 0 ? items.values[items.count - 1] : jinja_undefined("[] | last");
}

static jinja_value filter_join(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    const char *separator = arguments[0] ? jinja_to_string(run, *arguments[0]) : "";
    jinja_items items = jinja_iterate(run, input);
    size_t mark = run->text.length;
    for (size_t i = 0; i < items.count && run->status == WGF_OK; i++) {
        if (i > 0) jinja_write_string(run, separator);
        jinja_print(run, items.values[i]);
    }
    return jinja_take_text(run, mark);
}

static jinja_value filter_sum(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    jinja_items items = jinja_iterate(run, input);
    jinja_value sum = jinja_int(0);
    for (size_t i = 0; i < items.count && jinja_spend(run, 1); i++)
        sum = jinja_calculate(run, JINJA_ADD, sum, items.values[i]);
    return sum;
}

// The first item that no other beats. Jinja ranks strings without regard to case.
static jinja_value extreme(jinja_run *run, jinja_value input, jinja_operator beats, const char *label) {
    jinja_items items = jinja_iterate(run, input);
    jinja_value best = jinja_undefined(label);
    jinja_value best_rank = best;
    for (size_t i = 0; i < items.count && jinja_spend(run, 1); i++) {
        jinja_value item = items.values[i];
        jinja_value rank = item.type == JINJA_STRING ? jinja_lower(run, item) : item;
        if (i > 0 && !jinja_compare(run, beats, rank, best_rank)) continue;
        best = item;
        best_rank = rank;
    }
    return best;
}

static jinja_value filter_min(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return extreme(run, input, JINJA_LESS, "[] | min");
}

static jinja_value filter_max(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return extreme(run, input, JINJA_GREATER, "[] | max");
}

// ---- Numbers

static jinja_value filter_abs(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    if (input.type == JINJA_FLOAT) return jinja_float(fabs(input.number));
    if (jinja_is_integer(input))
        return jinja_apply_sign(run, jinja_to_integer(input) < 0 ? JINJA_SUBTRACT : JINJA_ADD, input);
    jinja_require(run, input);
    return jinja_fail(run, WGF_INVALID, "'abs' does not apply to %s", jinja_describe(input));
}

// None if the text is no number.
static jinja_value read_number(jinja_run *run, const char *string) {
    string = jinja_to_string(run, trimmed(run, string));
    const char *digits = string + (*string == '-' || *string == '+');
    const char *integer_end = jinja_skip_digits(digits, 10);
    const char *end = *integer_end == '.' ? jinja_skip_digits(integer_end + 1, 10) : integer_end;
    bool has_digits = integer_end > digits || end > integer_end + 1;
    end = jinja_skip_exponent(end);
    if (!has_digits || *end != '\0') return jinja_none();
    jinja_value number = {.type = end > integer_end ? JINJA_FLOAT : JINJA_INT};
    bool fits = number.type == JINJA_FLOAT ? jinja_read_float(digits, end, &number.number)
                                           : jinja_read_integer(digits, end, 10, &number.integer);
    if (!fits) return jinja_fail(run, WGF_UNSUPPORTED, "the number %.40s does not fit in 64 bits", string);
    return *string == '-' ? jinja_apply_sign(run, JINJA_SUBTRACT, number) : number;
}

static jinja_value filter_int(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    if (input.type == JINJA_STRING) input = read_number(run, input.string);
    jinja_require(run, input);
    if (jinja_is_integer(input)) return jinja_int(jinja_to_integer(input));
    if (input.type != JINJA_FLOAT || isnan(input.number)) return arguments[0] ? *arguments[0] : jinja_int(0);
    if (input.number >= -0x1p63 && input.number < 0x1p63) return jinja_int((int64_t)input.number);
    return jinja_fail(run, WGF_UNSUPPORTED, "the result of 'int' does not fit in 64 bits");
}

static jinja_value filter_default(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    if (input.type != JINJA_UNDEFINED && (!is_set(run, arguments[1]) || jinja_is_true(run, input))) return input;
    return arguments[0] ? *arguments[0] : jinja_string("");
}

// ---- Tests

static jinja_value test_defined(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type != JINJA_UNDEFINED);
}

static jinja_value test_undefined(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_UNDEFINED);
}

static jinja_value test_none(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_NONE);
}

static jinja_value test_string(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_STRING);
}

static jinja_value test_mapping(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_DICT);
}

static jinja_value test_number(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(jinja_is_number(input));
}

static jinja_value test_true(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_BOOL && input.boolean);
}

static jinja_value test_false(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)run, (void)arguments;
    return jinja_bool(input.type == JINJA_BOOL && !input.boolean);
}

static jinja_value test_iterable(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    if (jinja_is_omitted(run, input) || !jinja_require(run, input)) return jinja_bool(true);
    return jinja_bool(input.type == JINJA_STRING || input.type == JINJA_LIST || input.type == JINJA_DICT);
}

static jinja_value leaves(jinja_run *run, jinja_value input, jinja_value divisor, int64_t remainder) {
    jinja_value left_over = jinja_calculate(run, JINJA_MODULO, input, divisor);
    return jinja_bool(jinja_compare(run, JINJA_EQUAL, left_over, jinja_int(remainder)));
}

static jinja_value test_even(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return leaves(run, input, jinja_int(2), 0);
}

static jinja_value test_odd(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    (void)arguments;
    return leaves(run, input, jinja_int(2), 1);
}

static jinja_value test_divisibleby(jinja_run *run, jinja_value input, const jinja_value *const *arguments) {
    return arguments[0] ? leaves(run, input, *arguments[0], 0)
                        : jinja_fail(run, WGF_INVALID, "'divisibleby' needs a divisor");
}

// Parameters have Jinja's names, since arguments may be passed by name.
static const jinja_filter filters[] = {
    {"abs", filter_abs, {0}},
    {"default", filter_default, {"default_value", "boolean"}},
    {"first", filter_first, {0}},
    {"indent", filter_indent, {"width", "first", "blank"}},
    {"int", filter_int, {"default"}},
    {"join", filter_join, {"d"}},
    {"last", filter_last, {0}},
    {"length", filter_length, {0}},
    {"list", filter_list, {0}},
    {"lower", filter_lower, {0}},
    {"max", filter_max, {0}},
    {"min", filter_min, {0}},
    {"sum", filter_sum, {0}},
    {"trim", filter_trim, {0}},
    {"upper", filter_upper, {0}},
    {"string", filter_string, {0}},
    {"tojson", filter_tojson, {"ensure_ascii", "indent"}},
};

static const jinja_filter tests[] = {
    {"defined", test_defined, {0}}, {"divisibleby", test_divisibleby, {"num"}},
    {"even", test_even, {0}},       {"none", test_none, {0}},
    {"odd", test_odd, {0}},         {"undefined", test_undefined, {0}},
    {"string", test_string, {0}},   {"mapping", test_mapping, {0}},
    {"number", test_number, {0}},   {"true", test_true, {0}},
    {"false", test_false, {0}},     {"iterable", test_iterable, {0}},
};

const jinja_filter *jinja_find_filter(const char *name, bool is_test) {
    const jinja_filter *table = is_test ? tests : filters;
    for (size_t i = 0; i < (is_test ? WGF_COUNT(tests) : WGF_COUNT(filters)); i++) {
        if (strcmp(table[i].name, name) == 0) return &table[i];
    }
    return NULL;
}
