#include "bridge/catalog.h"

#include "base/text.h"
#include "ops/registry.h"

#include <stdio.h>
#include <string.h>

// Every name here is an identifier of ours, so none needs escaping.
static void write_slots(wgf_text *json, const wgf_op *op, bool outputs) {
    const char *comma = "";
    wgf_text_printf(json, ", \"%s\": [", outputs ? "outputs" : "inputs");
    for (const wgf_slot *slot = op->slots; slot->name; slot++) {
        if (slot->output != outputs) continue;
        wgf_text_printf(json, "%s\"%s\"", comma, slot->name);
        comma = ", ";
    }
    wgf_text_printf(json, "]");
}

static bool repeats_an_input(const wgf_op *op, const wgf_field *field) {
    for (const wgf_slot *slot = op->slots; slot->name; slot++) {
        char flag[64], dtype[64];
        snprintf(flag, sizeof flag, "with_%s", slot->name);
        snprintf(dtype, sizeof dtype, "%s_dtype", slot->name);
        if (!slot->output && (strcmp(field->name, flag) == 0 || strcmp(field->name, dtype) == 0)) return true;
    }
    return strcmp(field->name, "dtype") == 0 && !op->slots[0].output;
}

static void write_choices(wgf_text *json, const wgf_field *field) {
    const char *comma = "";
    wgf_text_printf(json, ", \"choices\": [");
    for (uint32_t value = field->least; value <= field->most; value++) {
        if (!*field->names[value]) continue;
        wgf_text_printf(json, "%s\"%s\"", comma, field->names[value]);
        comma = ", ";
    }
    wgf_text_printf(json, "]");
}

static void write_options(wgf_text *json, const wgf_op *op) {
    static const char *const types[] = {
        [WGF_FIELD_SIZE] = "size", [WGF_FIELD_FLAG] = "flag", [WGF_FIELD_ENUM] = "enum", [WGF_FIELD_FLOAT] = "float"};
    const char *comma = "";
    wgf_text_printf(json, ", \"options\": [");
    for (const wgf_field *field = op->fields; field->name; field++) {
        if (field->type == WGF_FIELD_STRIDES || strcmp(field->name, "reserved") == 0 || repeats_an_input(op, field))
            continue;
        wgf_text_printf(json, "%s{\"name\": \"%s\", \"type\": \"%s\"", comma, field->name, types[field->type]);
        if (field->type == WGF_FIELD_ENUM) write_choices(json, field);
        wgf_text_printf(json, "}");
        comma = ", ";
    }
    wgf_text_printf(json, "]");
}

char *bridge_catalog(void) {
    wgf_text json = {0};
    wgf_text_printf(&json, "{\"dtypes\": [");
    for (uint32_t dtype = WGF_F32; wgf_dtype_names[dtype]; dtype++) {
        wgf_text_printf(&json, "%s{\"name\": \"%s\", \"number\": %u, \"bits\": %u}", dtype == WGF_F32 ? "" : ", ",
                        wgf_dtype_names[dtype], dtype, wgf_dtype_bits(dtype));
    }
    wgf_text_printf(&json, "], \"operators\": [");
    for (const wgf_op *const *op = wgf_ops; *op; op++) {
        wgf_text_printf(&json, "%s{\"name\": \"%s\"", op == wgf_ops ? "" : ", ", (*op)->name);
        write_slots(&json, *op, false);
        write_slots(&json, *op, true);
        write_options(&json, *op);
        wgf_text_printf(&json, "}");
    }
    wgf_text_printf(&json, "]}");
    if (json.failed) wgf_text_free(&json);
    return json.data;
}
