// A tensor of a case file: its type, shape, values and tolerance.
#include "lab/files/reader.h"

#include "lab/call.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MOST_EXACT (INT64_C(1) << 53)

static wgf_status read_dtype(const lab_reader *reader, const lab_node *node, lab_tensor *tensor, const char **skip) {
    lab_node dtype = lab_member(node, "dtype");
    const char *name = json_string_value(dtype.json);
    if (!name) return lab_refuse(reader, &dtype, "a type's name, such as \"float32\"");
    tensor->dtype = lab_type_by_name(name);
    if (tensor->dtype || *skip) return WGF_OK;
    char reason[160];
    snprintf(reason, sizeof reason, "%.60s is of type %.40s, which wgflash lacks", tensor->name, name);
    *skip = wgf_arena_copy(reader->arena, reason, strlen(reason));
    return *skip ? WGF_OK : wgf_fail_memory(reader->error);
}

static wgf_status read_shape(const lab_reader *reader, const lab_node *node, lab_shape *shape) {
    lab_node list = lab_member(node, "shape");
    if (!json_is_array(list.json) || json_array_size(list.json) > LAB_MAX_RANK) {
        return lab_refuse(reader, &list, "a list of at most %d sizes", LAB_MAX_RANK);
    }
    for (shape->rank = 0; shape->rank < json_array_size(list.json); shape->rank++) {
        lab_node item = lab_item(&list, shape->rank);
        int64_t size = 0;
        WGF_TRY(lab_read_whole(reader, &item, 0, MOST_EXACT, &size));
        shape->sizes[shape->rank] = (uint64_t)size;
    }
    return WGF_OK;
}

static wgf_status read_value(const lab_reader *reader, const lab_node *node, uint32_t dtype, double *value) {
    if (!node->json) return lab_refuse(reader, node, "a number");
    if (json_is_boolean(node->json)) {
        *value = json_is_true(node->json);
        return WGF_OK;
    }
    if (!wgf_dtype_is_integer(dtype)) return lab_read_number(reader, node, value);
    int64_t whole = 0;
    WGF_TRY(lab_read_whole(reader, node, (int64_t)lab_types[dtype].least, (int64_t)lab_types[dtype].most, &whole));
    *value = (double)whole;
    return WGF_OK;
}

// Replaces {"$ref": "#/fixtureArrays/NAME"} with that list.
static wgf_status follow_reference(const lab_reader *reader, lab_node *list) {
    static const char prefix[] = "#/fixtureArrays/";
    lab_node reference = lab_member(list, "$ref");
    if (!reference.json) return WGF_OK;
    const char *target = json_string_value(reference.json);
    json_t *found = NULL;
    if (target && strncmp(target, prefix, strlen(prefix)) == 0) {
        found = json_object_get(json_object_get(reader->root, "fixtureArrays"), target + strlen(prefix));
    }
    if (!found) return lab_refuse(reader, &reference, "\"%s\" and the name of one of the file's fixtureArrays", prefix);
    list->json = found;
    return WGF_OK;
}

static wgf_status read_values(const lab_reader *reader, const lab_node *recipe, bool repeats, lab_tensor *tensor) {
    lab_node list = lab_member(recipe, "values");
    WGF_TRY(follow_reference(reader, &list));
    uint64_t needed = lab_shape_elements(&tensor->shape);
    size_t count = json_array_size(list.json);
    if (repeats && count == 0) return lab_refuse(reader, &list, "a list of at least one value");
    if (!repeats && (!json_is_array(list.json) || count != needed)) {
        return lab_refuse(reader, &list, "a flat list of %" PRIu64 " values for the shape %s, not of %zu", needed,
                          lab_shape_text(&tensor->shape).text, count);
    }
    double *values = wgf_arena_alloc(reader->arena, count * sizeof *values);
    if (!values) return wgf_fail_memory(reader->error);
    for (size_t i = 0; i < count; i++) {
        lab_node item = lab_item(&list, i);
        WGF_TRY(read_value(reader, &item, tensor->dtype, &values[i]));
    }
    tensor->data = (lab_data){.kind = LAB_CYCLE, .values = values, .value_count = count};
    return WGF_OK;
}

static wgf_status read_constant(const lab_reader *reader, const lab_node *recipe, lab_tensor *tensor) {
    lab_node node = lab_member(recipe, "value");
    double *value = wgf_arena_alloc(reader->arena, sizeof *value);
    if (!value) return wgf_fail_memory(reader->error);
    tensor->data = (lab_data){.kind = LAB_CYCLE, .values = value, .value_count = 1};
    return read_value(reader, &node, tensor->dtype, value);
}

static wgf_status read_optional(const lab_reader *reader, const lab_node *recipe, const char *key, double *number) {
    lab_node node = lab_member(recipe, key);
    return lab_read_number(reader, &node, number);
}

static wgf_status read_formula(const lab_reader *reader, const lab_node *recipe, lab_data_kind kind,
                               lab_tensor *tensor) {
    lab_data *data = &tensor->data;
    *data = (lab_data){.kind = kind, .scale = 1, .sin_step = 0.17, .cos_step = 0.31};
    WGF_TRY(read_optional(reader, recipe, "scale", &data->scale));
    WGF_TRY(read_optional(reader, recipe, "offset", &data->offset));
    WGF_TRY(read_optional(reader, recipe, "sinStep", &data->sin_step));
    WGF_TRY(read_optional(reader, recipe, "cosStep", &data->cos_step));

    // Without a seed, each tensor of a case still gets values of its own.
    for (const char *letter = tensor->name; *letter; letter++)
        data->seed = lab_hash(data->seed + (unsigned char)*letter);
    lab_node seed = lab_member(recipe, "seed");
    int64_t stated = 0;
    WGF_TRY(lab_read_whole(reader, &seed, -MOST_EXACT, MOST_EXACT, &stated));
    if (seed.json) data->seed = (uint64_t)stated;

    if (kind != LAB_LINSPACE && kind != LAB_RANDINT) return WGF_OK;
    lab_node low = lab_member(recipe, kind == LAB_RANDINT ? "min" : "start");
    lab_node high = lab_member(recipe, kind == LAB_RANDINT ? "max" : "end");
    WGF_TRY(read_value(reader, &low, tensor->dtype, &data->low));
    WGF_TRY(read_value(reader, &high, tensor->dtype, &data->high));
    return kind == LAB_LINSPACE || data->low <= data->high ? WGF_OK : lab_refuse(reader, &high, "at least min");
}

// `data` is an object with a `kind`; `dist` is a name, whose parameters lie beside it.
static wgf_status read_data(const lab_reader *reader, const lab_node *node, lab_tensor *tensor) {
    enum { VALUES, CYCLE, CONSTANT, LINSPACE, WAVES, NORMAL, RANDINT, SHUFFLE, EMPTY };
    static const char *const kinds[] = {"values", "cycle",   "constant", "linspace", "fillFloat32",
                                        "normal", "randint", "shuffle",  "empty",    NULL};
    lab_node data = lab_member(node, "data");
    WGF_TRY(lab_read_object(reader, &data));
    const lab_node *recipe = data.json ? &data : node;
    lab_node name = lab_member(recipe, data.json ? "kind" : "dist");
    if (data.json && !name.json) return lab_refuse(reader, &name, "a kind of data, such as \"values\"");
    if (!name.json && !tensor->output && lab_shape_elements(&tensor->shape) > 0) {
        return lab_refuse(reader, &data, "given for an input, unless it has a dist");
    }
    uint32_t kind = EMPTY;
    WGF_TRY(lab_read_name(reader, &name, kinds, &kind));
    switch (kind) {
    case VALUES:
    case CYCLE: return read_values(reader, recipe, kind == CYCLE, tensor);
    case CONSTANT: return read_constant(reader, recipe, tensor);
    case LINSPACE: return read_formula(reader, recipe, LAB_LINSPACE, tensor);
    case WAVES: return read_formula(reader, recipe, LAB_WAVES, tensor);
    case NORMAL: return read_formula(reader, recipe, LAB_NORMAL, tensor);
    case RANDINT: return read_formula(reader, recipe, LAB_RANDINT, tensor);
    case SHUFFLE: return read_formula(reader, recipe, LAB_SHUFFLE, tensor);
    default: return WGF_OK;
    }
}

static wgf_status read_bound(const lab_reader *reader, const lab_node *owner, const char *key, double *bound,
                             bool *stated) {
    lab_node node = lab_member(owner, key);
    WGF_TRY(lab_read_number(reader, &node, bound));
    *stated |= node.json != NULL;
    return *bound >= 0 && isfinite(*bound) ? WGF_OK : lab_refuse(reader, &node, "finite, and not negative");
}

wgf_status lab_read_tolerance(const lab_reader *reader, const lab_node *owner, lab_tolerance *tolerance) {
    WGF_TRY(read_bound(reader, owner, "tolerance", &tolerance->absolute, &tolerance->stated));
    return read_bound(reader, owner, "relTolerance", &tolerance->relative, &tolerance->stated);
}

wgf_status lab_read_tensor(const lab_reader *reader, const lab_node *node, lab_tensor *tensor, const char **skip) {
    WGF_TRY(lab_read_object(reader, node));
    WGF_TRY(read_dtype(reader, node, tensor, skip));
    WGF_TRY(read_shape(reader, node, &tensor->shape));
    WGF_TRY(lab_read_tolerance(reader, node, &tensor->tolerance));
    return read_data(reader, node, tensor);
}
