#include "kernel/field.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const wgf_field *wgf_field_find(const wgf_field *fields, const char *name) {
    for (const wgf_field *field = fields; field->name; field++) {
        if (strcmp(field->name, name) == 0) return field;
    }
    return NULL;
}

const wgf_field *wgf_field_of_strides(const wgf_field *fields, const char *slot) {
    char name[64];
    snprintf(name, sizeof name, "%s_strides", slot);
    return wgf_field_find(fields, name);
}

static wgf_status check_field(const wgf_field *field, const void *desc, const char *op, wgf_error *error) {
    const void *address = (const char *)desc + field->offset;
    if (field->type == WGF_FIELD_STRIDES) return WGF_OK;
    if (field->type == WGF_FIELD_FLOAT) {
        float number = *(const float *)address;
        if (isfinite(number)) return WGF_OK;
        return wgf_fail(error, WGF_INVALID, "%s: %s is %g, but must be finite", op, field->name, number);
    }
    uint32_t value = *(const uint32_t *)address;
    if (value >= field->least && value <= field->most) return WGF_OK;

    wgf_text allowed = {0};
    if (field->type == WGF_FIELD_ENUM) {
        for (uint32_t i = field->least; i <= field->most; i++) {
            if (!*field->names[i]) continue;
            wgf_text_printf(&allowed, "%s%" PRIu32 " (%s)", allowed.length ? ", " : "one of ", i, field->names[i]);
        }
    } else if (field->least == field->most) {
        wgf_text_printf(&allowed, "%" PRIu32, field->least);
    } else {
        wgf_text_printf(&allowed, "from %" PRIu32 " to %" PRIu32, field->least, field->most);
    }
    wgf_error_set(error, WGF_INVALID, "%s: %s is %" PRIu32 ", but must be %s", op, field->name, value,
                  wgf_text_string(&allowed));
    wgf_text_free(&allowed);
    return WGF_INVALID;
}

wgf_status wgf_fields_check(const wgf_field *fields, const void *desc, const char *op, wgf_error *error) {
    for (const wgf_field *field = fields; field->name; field++)
        WGF_TRY(check_field(field, desc, op, error));
    return WGF_OK;
}
