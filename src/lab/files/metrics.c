// A bench case's own counts of bytes and operations: numbers, or Jinja expressions over its vars and shapes.
#include "lab/files/reader.h"

#include "template/template.h"

#include <stdlib.h>
#include <string.h>

// Jansson bounds the depth of this recursion.
static jinja_value from_json(wgf_arena *arena, json_t *json) {
    if (json_is_boolean(json)) return jinja_bool(json_is_true(json));
    if (json_is_integer(json)) return jinja_int(json_integer_value(json));
    if (json_is_real(json)) return jinja_float(json_real_value(json));
    if (json_is_string(json)) return jinja_string(json_string_value(json));
    jinja_value result = json_is_array(json) ? jinja_list(arena) : jinja_dict(arena);
    for (size_t i = 0; i < json_array_size(json); i++)
        jinja_append(arena, result, from_json(arena, json_array_get(json, i)));
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(json, key, member) {
        jinja_set(arena, result, key, from_json(arena, member));
    }
    return result;
}

// A type's name states its bits, as "bfloat16" and "float8e4m3fn" do.
static wgf_status dtype_bytes(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error) {
    const char *name = count == 1 && arguments[0].type == JINJA_STRING ? arguments[0].string : "";
    long bits = strcmp(name, "bool") == 0 ? 8 : strtol(name + strcspn(name, "123456789"), NULL, 10);
    if (bits == 0) return wgf_fail(error, WGF_INVALID, "dtypeBytes takes the name of a type");
    *result = bits % 8 == 0 ? jinja_int(bits / 8) : jinja_float((double)bits / 8);
    return WGF_OK;
}

static wgf_status numel(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error) {
    bool is_shape = count == 1 && arguments[0].type == JINJA_LIST && arguments[0].items;
    double product = 1;
    for (size_t i = 0; is_shape && i < arguments[0].items->count; i++) {
        is_shape = arguments[0].items->values[i].type == JINJA_INT;
        product *= (double)arguments[0].items->values[i].integer;
    }
    *result = jinja_float(product);
    return is_shape ? WGF_OK : wgf_fail(error, WGF_INVALID, "numel takes a shape");
}

static jinja_value make_globals(wgf_arena *arena, json_t *source) {
    jinja_value globals = jinja_dict(arena), shapes = jinja_dict(arena);
    for (int outputs = 0; outputs <= 1; outputs++) {
        const char *name = NULL;
        json_t *tensor = NULL;
        json_object_foreach(json_object_get(source, outputs ? "outputs" : "inputs"), name, tensor) {
            jinja_set(arena, shapes, name, from_json(arena, json_object_get(tensor, "shape")));
        }
    }
    jinja_set(arena, globals, "shapes", shapes);
    jinja_set(arena, globals, "args", from_json(arena, json_object_get(source, "vars")));
    jinja_set(arena, globals, "attrs", from_json(arena, json_object_get(source, "attrs")));
    jinja_set(arena, globals, "dtypeBytes", jinja_callable(dtype_bytes));
    jinja_set(arena, globals, "numel", jinja_callable(numel));
    return globals;
}

static wgf_status evaluate(const lab_reader *reader, json_t *source, const lab_node *node, double *number) {
    if (!node->json) return lab_refuse(reader, node, "a number or an expression");
    if (!json_is_string(node->json)) return lab_read_number(reader, node, number);
    wgf_arena arena = {0};
    wgf_error error = {0};
    jinja_value globals = make_globals(&arena, source), value = {0};
    wgf_status status = arena.failed ? wgf_fail_memory(&error)
                                     : jinja_evaluate(json_string_value(node->json), globals, &arena, &value, &error);
    wgf_arena_free(&arena);
    if (status != WGF_OK) return lab_refuse(reader, node, "an expression that evaluates: %s", error.message);
    if (value.type != JINJA_INT && value.type != JINJA_FLOAT) return lab_refuse(reader, node, "a numeric expression");
    *number = value.type == JINJA_INT ? (double)value.integer : value.number;
    return WGF_OK;
}

wgf_status lab_read_metrics(const lab_reader *reader, const lab_node *node, lab_work *metric) {
    static const char *const types[] = {"bandwidth", "gflops", NULL};
    lab_node bench = lab_member(node, "bench"), list = lab_member(&bench, "metrics");
    WGF_TRY(lab_read_object(reader, &bench));
    if (list.json && !json_is_array(list.json)) return lab_refuse(reader, &list, "a list");
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        lab_node item = lab_item(&list, i), type = lab_member(&item, "type"), value = lab_member(&item, "value");
        uint32_t counts_flops = 0;
        WGF_TRY(lab_read_object(reader, &item));
        WGF_TRY(lab_read_name(reader, &type, types, &counts_flops));
        WGF_TRY(evaluate(reader, node->json, &value, counts_flops ? &metric->flops : &metric->bytes));
    }
    return WGF_OK;
}
