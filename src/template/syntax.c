#include "template/syntax.h"

#include "template/unicode.h"

#include <stdio.h>

const char *jinja_operator_symbol(jinja_operator op) {
    static const char symbols[][7] = {"+",  "-",  "*",  "/", "//", "%", "**", "~",  "and",
                                      "or", "==", "!=", "<", "<=", ">", ">=", "in", "not in"};
    return symbols[op];
}

void jinja_report(wgf_error *error, wgf_status status, jinja_place place, const char *format, va_list arguments) {
    char sentence[sizeof error->message];
    vsnprintf(sentence, sizeof sentence, format, arguments);
    if (place.line > 0) {
        wgf_error_set(error, status, "%.200s:%d: %s", place.template_name, place.line, sentence);
    } else {
        wgf_error_set(error, status, "in \"%.200s\": %s", place.template_name, sentence);
    }
    jinja_make_printable(error->message);
}
