#include "lab/attrs.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Reads a whole number of at most `most` and moves past it.
static bool read_whole(const char **text, double most, uint64_t *number) {
    char *end = NULL;
    double value = strtod(*text, &end);
    if (end == *text || !(value >= 0 && value <= most) || value != floor(value)) return false;
    *number = (uint64_t)value;
    *text = end;
    return true;
}

static bool read_word(const wgf_field *field, const char *text, uint32_t *word) {
    uint64_t number = 0;
    if (field->type == WGF_FIELD_FLAG && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0)) {
        *word = *text == 't';
        return true;
    }
    for (*word = field->least; field->type == WGF_FIELD_ENUM && *word <= field->most; ++*word) {
        if (strcmp(text, field->names[*word]) == 0) return true;
    }
    bool read = read_whole(&text, field->most, &number) && *text == '\0';
    *word = (uint32_t)number;
    return read && number >= field->least;
}

static bool read_strides(const char *text, uint32_t count, uint64_t *strides) {
    for (uint32_t axis = 0; axis < count; axis++) {
        if (axis > 0 && *text++ != ',') return false;
        if (!read_whole(&text, 0x1p53, &strides[axis])) return false;
    }
    return *text == '\0';
}

static bool read_field(const wgf_field *field, const char *text, void *target) {
    void *address = (char *)target + field->offset;
    if (field->type == WGF_FIELD_STRIDES) return read_strides(text, field->most, address);
    uint32_t word = 0;
    if (field->type != WGF_FIELD_FLOAT) {
        bool read = read_word(field, text, &word);
        memcpy(address, &word, sizeof word);
        return read;
    }
    char *end = NULL;
    float value = strtof(text, &end);
    memcpy(address, &value, sizeof value);
    return end != text && *end == '\0' && isfinite(value);
}

static void describe_range(const wgf_field *field, wgf_text *range) {
    switch (field->type) {
    case WGF_FIELD_SIZE: wgf_text_printf(range, "a whole number from %u to %u", field->least, field->most); break;
    case WGF_FIELD_FLAG: wgf_text_printf(range, "0 or 1"); break;
    case WGF_FIELD_FLOAT: wgf_text_printf(range, "a finite number"); break;
    case WGF_FIELD_STRIDES: wgf_text_printf(range, "a list of %u whole numbers", field->most); break;
    case WGF_FIELD_ENUM:
        for (uint32_t value = field->least; value <= field->most; value++) {
            if (!*field->names[value]) continue;
            wgf_text_printf(range, "%s%s", range->length ? ", " : "one of ", field->names[value]);
        }
    }
}

static wgf_status refuse(const lab_case *source, const lab_attr *attr, const wgf_field *fields, wgf_error *error) {
    const wgf_field *field = wgf_field_find(fields, attr->name);
    wgf_text help = {0};
    if (field) {
        describe_range(field, &help);
        wgf_error_set(error, WGF_INVALID, "%s: %s is \"%s\", but must be %s", source->op, attr->name, attr->value,
                      wgf_text_string(&help));
    } else {
        for (field = fields; field->name; field++) {
            if (field->type != WGF_FIELD_STRIDES) wgf_text_list(&help, field->name);
        }
        wgf_error_set(error, WGF_INVALID, "%s: there is no option \"%s\"; there are %s", source->op, attr->name,
                      wgf_text_string(&help));
    }
    wgf_text_free(&help);
    return WGF_INVALID;
}

wgf_status lab_read_attrs(const lab_case *source, const wgf_field *fields, void *target, wgf_error *error) {
    for (size_t i = 0; i < source->attr_count; i++) {
        const lab_attr *attr = &source->attrs[i];
        const wgf_field *field = wgf_field_find(fields, attr->name);
        if (!field || !read_field(field, attr->value, target)) return refuse(source, attr, fields, error);
    }
    return WGF_OK;
}

wgf_status lab_confirm_attrs(const lab_case *source, const wgf_field *fields, const void *desc, wgf_error *error) {
    for (size_t i = 0; i < source->attr_count; i++) {
        const lab_attr *attr = &source->attrs[i];
        const wgf_field *field = wgf_field_find(fields, attr->name);
        if (field->type == WGF_FIELD_FLOAT || field->type == WGF_FIELD_STRIDES) continue;
        uint32_t stated = 0, found = 0;
        memcpy(&found, (const char *)desc + field->offset, sizeof found);
        if (!read_word(field, attr->value, &stated) || stated == 0 || stated == found) continue;
        if (field->type == WGF_FIELD_ENUM) {
            return wgf_fail(error, WGF_INVALID, "%s: %s is %s, but the tensors make it %s", source->op, attr->name,
                            attr->value, field->names[found]);
        }
        return wgf_fail(error, WGF_INVALID, "%s: %s is %s, but the tensors make it %u", source->op, attr->name,
                        attr->value, found);
    }
    return WGF_OK;
}

wgf_status lab_refuse_lost_zeros(const lab_case *source, const wgf_field *fields, const void *settled,
                                 wgf_error *error) {
    for (size_t i = 0; i < source->attr_count; i++) {
        const lab_attr *attr = &source->attrs[i];
        const wgf_field *field = wgf_field_find(fields, attr->name);
        if (field->type != WGF_FIELD_FLOAT || field->least == 0 || strtof(attr->value, NULL) != 0) continue;
        float found = 0;
        memcpy(&found, (const char *)settled + field->offset, sizeof found);
        if (found == 0) continue;
        return wgf_fail(error, WGF_INVALID,
                        "%s: %s is %s, but a desc takes 0 for the default, %g: give another value, or none", source->op,
                        attr->name, attr->value, found);
    }
    return WGF_OK;
}
