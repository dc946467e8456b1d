#include "lab/files/reader.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_QUOTED = 60 };

lab_node lab_member(const lab_node *object, const char *key) {
    json_t *json = json_object_get(object->json, key);
    return (lab_node){json_is_null(json) ? NULL : json, object, key, 0};
}

lab_node lab_item(const lab_node *list, size_t index) {
    return (lab_node){json_array_get(list->json, index), list, NULL, index};
}

static void write_place(const lab_node *node, wgf_text *place) {
    if (!node->parent) {
        wgf_text_printf(place, "%s: ", node->key);
        return;
    }
    write_place(node->parent, place);
    if (node->key) {
        wgf_text_printf(place, "%s%s", node->parent->parent ? "." : "", node->key);
    } else {
        wgf_text_printf(place, "[%zu]", node->index);
    }
}

void lab_explain_node(const lab_reader *reader, const lab_node *node, const char *format, ...) {
    char needed[256];
    va_list values;
    va_start(values, format);
    vsnprintf(needed, sizeof needed, format, values);
    va_end(values);

    wgf_text place = {0};
    write_place(node, &place);
    char *value =
        node->json ? json_dumps(node->json, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9)) : NULL;
    wgf_error_set(reader->error, WGF_INVALID, "%s is %.*s%s, but must be %s", wgf_text_string(&place), MOST_QUOTED,
                  value ? value : "missing", value && strlen(value) > MOST_QUOTED ? "..." : "", needed);
    free(value);
    wgf_text_free(&place);
}

wgf_status lab_read_object(const lab_reader *reader, const lab_node *node) {
    return !node->json || json_is_object(node->json) ? WGF_OK : lab_refuse(reader, node, "an object");
}

wgf_status lab_read_string(const lab_reader *reader, const lab_node *node, const char **string) {
    if (!node->json) return WGF_OK;
    if (!json_is_string(node->json)) return lab_refuse(reader, node, "a string");
    *string = wgf_arena_copy(reader->arena, json_string_value(node->json), json_string_length(node->json));
    return *string ? WGF_OK : wgf_fail_memory(reader->error);
}

// JSON has no NaN or infinities, nor integers of 64 bits: the format writes them as strings.
static bool parse_number(const json_t *json, double *number) {
    const char *text = json_string_value(json);
    char *end = NULL;
    *number = text ? strtod(text, &end) : json_number_value(json);
    return text ? end != text && *end == '\0' : json_is_number(json);
}

wgf_status lab_read_number(const lab_reader *reader, const lab_node *node, double *number) {
    return !node->json || parse_number(node->json, number) ? WGF_OK : lab_refuse(reader, node, "a number");
}

wgf_status lab_read_whole(const lab_reader *reader, const lab_node *node, int64_t least, int64_t most, int64_t *whole) {
    double number = 0;
    if (!node->json) return WGF_OK;
    if (!parse_number(node->json, &number) || number != floor(number) || number < (double)least ||
        number > (double)most) {
        return lab_refuse(reader, node, "a whole number from %" PRId64 " to %" PRId64, least, most);
    }
    *whole = (int64_t)number;
    return WGF_OK;
}

wgf_status lab_read_name(const lab_reader *reader, const lab_node *node, const char *const *names, uint32_t *index) {
    if (!node->json) return WGF_OK;
    for (uint32_t i = 0; json_is_string(node->json) && names[i]; i++) {
        if (strcmp(json_string_value(node->json), names[i]) != 0) continue;
        *index = i;
        return WGF_OK;
    }
    wgf_text list = {0};
    for (; *names; names++)
        wgf_text_list(&list, *names);
    lab_explain_node(reader, node, "one of %s", wgf_text_string(&list));
    wgf_text_free(&list);
    return WGF_INVALID;
}
