// Values as JSON, for chat templates.
#include "template/operations.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void print_string(jinja_run *run, const char *string) {
    static const char escaped[] = "\"\\\b\f\n\r\t";
    jinja_write_string(run, "\"");
    for (const char *at = string; *at && run->status == WGF_OK; at++) {
        char text[8] = {*at};
        const char *found = strchr(escaped, *at);
        if (found) {
            snprintf(text, sizeof text, "\\%c", "\"\\bfnrt"[found - escaped]);
        } else if ((unsigned char)*at < ' ') {
            snprintf(text, sizeof text, "\\u%04x", (unsigned char)*at);
        }
        jinja_write_string(run, text);
    }
    jinja_write_string(run, "\"");
}

static void start_line(jinja_run *run, const char *indent, int level) {
    if (!indent) return;
    jinja_write_string(run, "\n");
    for (int i = 0; i < level; i++)
        jinja_write_string(run, indent);
}

static void print_value(jinja_run *run, jinja_value value, const char *indent, int level);

static void print_container(jinja_run *run, jinja_value container, const char *indent, int level) {
    if (!jinja_descend(run)) return;
    const jinja_items *items = container.items;
    bool is_dict = container.type == JINJA_DICT;
    jinja_write_string(run, is_dict ? "{" : "[");
    for (size_t i = 0; i < items->count && run->status == WGF_OK; i++) {
        if (i > 0) jinja_write_string(run, indent ? "," : ", ");
        start_line(run, indent, level + 1);
        if (is_dict) {
            if (!items->keys[i]) jinja_fail(run, WGF_UNSUPPORTED, "'tojson' supports only strings as keys");
            print_string(run, items->keys[i] ? items->keys[i] : "");
            jinja_write_string(run, ": ");
        }
        print_value(run, items->values[i], indent, level + 1);
    }
    if (items->count > 0) start_line(run, indent, level);
    jinja_write_string(run, is_dict ? "}" : "]");
    run->depth--;
}

static void print_value(jinja_run *run, jinja_value value, const char *indent, int level) {
    if (value.type == JINJA_STRING) {
        print_string(run, value.string);
    } else if (value.type == JINJA_NONE) {
        jinja_write_string(run, "null");
    } else if (value.type == JINJA_BOOL) {
        jinja_write_string(run, value.boolean ? "true" : "false");
    } else if (jinja_is_number(value) && isfinite(jinja_to_float(value))) {
        jinja_print(run, value);
    } else if (value.type == JINJA_DICT || (value.type == JINJA_LIST && value.items->sequence <= JINJA_TUPLE)) {
        print_container(run, value, indent, level);
    } else {
        jinja_fail(run, WGF_INVALID, "JSON cannot hold %s",
                   value.type == JINJA_FLOAT ? "a float that is not finite" : jinja_describe(value));
    }
}

void jinja_print_json(jinja_run *run, jinja_value value, const char *indent) {
    print_value(run, value, indent, 0);
}
