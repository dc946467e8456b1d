// Values as text: Python's str, and its repr for what lies inside a list or dict.
#include "template/number.h"
#include "template/operations.h"
#include "template/unicode.h"

#include <stdio.h>
#include <string.h>

// Finding the shortest digits takes up to 17 tries.
enum { STEPS_PER_FLOAT = 500 };

static void print_integer(jinja_run *run, int64_t integer) {
    char text[24];
    char *start = text + sizeof text;
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do {
        *--start = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (integer < 0) *--start = '-';
    jinja_write(run, start, (size_t)(text + sizeof text - start));
}

static void print_float(jinja_run *run, double number) {
    char text[JINJA_FLOAT_TEXT_SIZE];
    jinja_spend(run, STEPS_PER_FLOAT);
    jinja_format_float(number, text);
    jinja_write_string(run, text);
}

static void print_quoted(jinja_run *run, const char *string) {
    static const char controls[] = "\n\r\t";
    char quote = strchr(string, '\'') && !strchr(string, '"') ? '"' : '\'';
    jinja_write(run, &quote, 1);
    for (const char *at = string; *at && run->status == WGF_OK; at++) {
        char escape[8] = {'\\', *at};
        const char *control = strchr(controls, *at);
        if (!jinja_is_ascii(*at)) {
            // Python escapes these or not by Unicode's tables.
            jinja_fail(run, WGF_UNSUPPORTED, "printing a list or dict that holds non-ASCII text is not supported");
        } else if (control) {
            escape[1] = "nrt"[control - controls];
        } else if (*at < ' ' || *at == 0x7F) {
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*at);
        }
        bool is_plain = *at >= ' ' && *at != 0x7F && *at != quote && *at != '\\';
        jinja_write_string(run, escape + is_plain);
    }
    jinja_write(run, &quote, 1);
}

static void print_item(jinja_run *run, jinja_value item) {
    if (item.type == JINJA_STRING) {
        print_quoted(run, item.string);
    } else if (item.type == JINJA_UNDEFINED) {
        jinja_write_string(run, "Undefined");
    } else {
        jinja_print(run, item);
    }
}

static void print_container(jinja_run *run, jinja_value container, const char brackets[2]) {
    if (!jinja_descend(run)) return;
    const jinja_items *items = container.items;
    jinja_write(run, &brackets[0], 1);
    for (size_t i = 0; i < items->count && run->status == WGF_OK; i++) {
        if (i > 0) jinja_write_string(run, ", ");
        if (container.type == JINJA_DICT) {
            print_item(run, jinja_key_at(items, i));
            jinja_write_string(run, ": ");
        }
        print_item(run, items->values[i]);
    }
    if (items->sequence == JINJA_TUPLE && items->count == 1) jinja_write_string(run, ",");
    jinja_write(run, &brackets[1], 1);
    run->depth--;
}

void jinja_print(jinja_run *run, jinja_value value) {
    if (jinja_is_omitted(run, value) || !jinja_require(run, value)) return;
    switch (value.type) {
    case JINJA_NONE: jinja_write_string(run, "None"); return;
    case JINJA_BOOL: jinja_write_string(run, value.boolean ? "True" : "False"); return;
    case JINJA_INT: print_integer(run, value.integer); return;
    case JINJA_FLOAT: print_float(run, value.number); return;
    case JINJA_STRING: jinja_write_string(run, value.string); return;
    case JINJA_DICT: print_container(run, value, "{}"); return;
    case JINJA_LIST:
        if (value.items->sequence > JINJA_TUPLE) break;
        print_container(run, value, value.items->sequence == JINJA_TUPLE ? "()" : "[]");
        return;
    default: break;
    }
    jinja_fail(run, WGF_UNSUPPORTED, "printing %s is not supported", jinja_describe(value));
}

const char *jinja_to_string(jinja_run *run, jinja_value value) {
    if (value.type != JINJA_STRING) {
        size_t mark = run->text.length;
        jinja_print(run, value);
        value = jinja_take_text(run, mark);
    }
    return run->status == WGF_OK ? value.string : "";
}
