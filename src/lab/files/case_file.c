#include "lab/files/case_file.h"

#include "base/array.h"
#include "base/text.h"
#include "kernel/tensor.h"
#include "lab/files/reader.h"

#include <stdlib.h>
#include <string.h>

#define MOST_BYTES (INT64_C(1) << 48)
static wgf_status keep(const lab_reader *reader, const char *text, const char **kept) {
    *kept = wgf_arena_copy(reader->arena, text, strlen(text));
    return *kept ? WGF_OK : wgf_fail_memory(reader->error);
}

// Room for an item of `size` bytes for each member of an object. NULL after a failure.
static void *make_room(const lab_reader *reader, const lab_node *object, size_t size) {
    if (lab_read_object(reader, object) != WGF_OK) return NULL;
    void *room = wgf_arena_alloc(reader->arena, json_object_size(object->json) * size);
    if (!room) (void)wgf_fail_memory(reader->error);
    return room;
}

// ---- Hugging Face's keys

// Writes an attribute as a command line would have it.
static bool write_attr(json_t *json, wgf_text *text) {
    if (json_is_string(json)) wgf_text_printf(text, "%s", json_string_value(json));
    if (json_is_number(json)) wgf_text_printf(text, "%.15g", json_number_value(json));
    if (json_is_boolean(json)) wgf_text_printf(text, "%d", json_is_true(json));
    for (size_t i = 0; i < json_array_size(json); i++) {
        if (i > 0) wgf_text_printf(text, ",");
        if (!write_attr(json_array_get(json, i), text)) return false;
    }
    return !json_is_object(json) && !json_is_null(json);
}

static wgf_status read_attrs(const lab_reader *reader, const lab_node *node, lab_case *result) {
    lab_node object = lab_member(node, "attrs");
    lab_attr *attrs = make_room(reader, &object, sizeof *attrs);
    if (!attrs) return reader->error->status;
    result->attrs = attrs;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object.json, name, value) {
        lab_node member = {value, &object, name, 0};
        lab_attr *attr = &attrs[result->attr_count++];
        wgf_text text = {0};
        wgf_status status = write_attr(value, &text) ? keep(reader, wgf_text_string(&text), &attr->value)
                                                     : lab_refuse(reader, &member, "a number, a name or a list");
        wgf_text_free(&text);
        WGF_TRY(status);
        WGF_TRY(keep(reader, name, &attr->name));
    }
    return WGF_OK;
}

static wgf_status read_tensors(const lab_reader *reader, const lab_node *node, lab_case *result, lab_tensor **tensors) {
    lab_node groups[] = {lab_member(node, "inputs"), lab_member(node, "outputs")};
    if (!groups[0].json) return lab_refuse(reader, &groups[0], "an object of tensors");
    size_t count = json_object_size(groups[0].json) + json_object_size(groups[1].json);
    result->tensors = *tensors = wgf_arena_alloc(reader->arena, count * sizeof **tensors);
    if (!*tensors) return wgf_fail_memory(reader->error);
    lab_tolerance tolerance = {0};
    WGF_TRY(lab_read_tolerance(reader, node, &tolerance));
    for (size_t group = 0; group < WGF_COUNT(groups); group++) {
        WGF_TRY(lab_read_object(reader, &groups[group]));
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(groups[group].json, name, value) {
            lab_node member = {value, &groups[group], name, 0};
            lab_tensor *tensor = &(*tensors)[result->tensor_count++];
            *tensor = (lab_tensor){.output = group == 1, .tolerance = tolerance};
            WGF_TRY(keep(reader, name, &tensor->name));
            WGF_TRY(lab_read_tensor(reader, &member, tensor, &result->skip));
        }
    }
    return WGF_OK;
}

static wgf_status read_limits(const lab_reader *reader, const lab_node *node, lab_case *result) {
    lab_node needs = lab_member(node, "requires"), object = lab_member(&needs, "limits");
    WGF_TRY(lab_read_object(reader, &needs));
    lab_limit *limits = make_room(reader, &object, sizeof *limits);
    if (!limits) return reader->error->status;
    result->limits = limits;
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(object.json, name, value) {
        lab_node member = lab_member(&object, name);
        lab_limit *limit = &limits[result->limit_count++];
        int64_t least = 0;
        WGF_TRY(lab_read_whole(reader, &member, 0, MOST_BYTES, &least));
        limit->least = (uint64_t)least;
        WGF_TRY(keep(reader, name, &limit->name));
    }
    return WGF_OK;
}

// `skipGpu` is true, a reason, or an object with a reason.
static wgf_status read_skip(const lab_reader *reader, const lab_node *node, lab_case *result) {
    lab_node skip = lab_member(node, "skipGpu"), reason = lab_member(&skip, "reason");
    if (!skip.json || json_is_false(skip.json)) return WGF_OK;
    result->skip = "the case is marked skipGpu";
    return lab_read_string(reader, json_is_string(skip.json) ? &skip : &reason, &result->skip);
}

// ---- Our own, under "wgflash"

static lab_tensor *find_tensor(lab_tensor *tensors, size_t count, const char *name) {
    for (size_t i = 0; name && i < count; i++) {
        if (strcmp(tensors[i].name, name) == 0) return &tensors[i];
    }
    return NULL;
}

static wgf_status read_bytes(const lab_reader *reader, const lab_node *node, const lab_tensor *tensor, int64_t least,
                             int64_t *bytes) {
    WGF_TRY(lab_read_whole(reader, node, least, MOST_BYTES, bytes));
    uint32_t width = tensor->dtype ? wgf_dtype_bytes(tensor->dtype) : 1;
    return *bytes % width == 0 ? WGF_OK : lab_refuse(reader, node, "a multiple of the element's %u bytes", width);
}

// A place is a byte offset, or {"at": another tensor, "shift": bytes}.
static wgf_status read_places(const lab_reader *reader, const lab_node *places, lab_tensor *tensors, size_t count) {
    WGF_TRY(lab_read_object(reader, places));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(places->json, name, value) {
        lab_node place = lab_member(places, name), at = lab_member(&place, "at"), shift = lab_member(&place, "shift");
        lab_tensor *tensor = find_tensor(tensors, count, name);
        if (!tensor) return lab_refuse(reader, &place, "left out, unless it is listed in inputs or outputs");
        if (!json_is_object(value)) {
            int64_t offset = 0;
            WGF_TRY(read_bytes(reader, &place, tensor, 0, &offset));
            tensor->has_offset = true;
            tensor->offset = (uint64_t)offset;
            continue;
        }
        tensor->anchor = find_tensor(tensors, count, json_string_value(at.json));
        if (!tensor->anchor || tensor->anchor->output ||
            json_is_object(json_object_get(places->json, tensor->anchor->name))) {
            return lab_refuse(reader, &at, "the name of an input that has a place of its own");
        }
        WGF_TRY(read_bytes(reader, &shift, tensor, -MOST_BYTES, &tensor->shift));
    }
    return WGF_OK;
}

static wgf_status read_extension(const lab_reader *reader, const lab_node *owner, lab_case *result,
                                 lab_tensor *tensors) {
    static const char *const buffer_names[] = {"separate", "shared", "adjacent", NULL};
    lab_node extension = lab_member(owner, "wgflash");
    WGF_TRY(lab_read_object(reader, &extension));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(extension.json, key, value) {
        lab_node node = lab_member(&extension, key);
        uint32_t buffers = result->buffers;
        int64_t repeats = result->repeats, clamped = result->clamped;
        wgf_status status =
            !strcmp(key, "op")        ? lab_read_string(reader, &node, &result->op)
            : !strcmp(key, "suite")   ? lab_read_string(reader, &node, &result->suite)
            : !strcmp(key, "variant") ? lab_read_string(reader, &node, &result->choice.variant)
            : !strcmp(key, "knobs")   ? lab_read_string(reader, &node, &result->choice.knobs)
            : !strcmp(key, "repeats") ? lab_read_whole(reader, &node, 1, LAB_MOST_REPEATS, &repeats)
            : !strcmp(key, "clamped") ? lab_read_whole(reader, &node, 0, 1, &clamped)
            : !strcmp(key, "buffers") ? lab_read_name(reader, &node, buffer_names, &buffers)
            : !strcmp(key, "places")
                ? read_places(reader, &node, tensors, result->tensor_count)
                : lab_refuse(reader, &node,
                             "left out: the keys are op, suite, variant, knobs, repeats, clamped, buffers, places");
        WGF_TRY(status);
        result->buffers = (lab_buffers)buffers;
        result->repeats = (uint32_t)repeats;
        result->clamped = clamped != 0;
    }
    return WGF_OK;
}

static wgf_status read_tunable(const lab_reader *reader, const lab_node *node, lab_tunable *tunable) {
    tunable->count = json_array_size(node->json);
    if (tunable->count == 0) return lab_refuse(reader, node, "a list of at least one value");
    uint32_t *values = wgf_arena_alloc(reader->arena, tunable->count * sizeof *values);
    if (!values) return wgf_fail_memory(reader->error);
    tunable->values = values;
    for (size_t i = 0; i < tunable->count; i++) {
        // Other projects' knobs may take names or flags. None of ours does, or takes 0.
        json_int_t value = json_integer_value(json_array_get(node->json, i));
        values[i] = value > 0 && value <= UINT32_MAX ? (uint32_t)value : 0;
    }
    return keep(reader, strcmp(node->key, "WORKGROUP_SIZE") == 0 ? "threads" : node->key, &tunable->name);
}

static wgf_status read_tunables(const lab_reader *reader, const lab_node *file, lab_case *result) {
    lab_node space = lab_member(file, "tunableSpace");
    WGF_TRY(lab_read_object(reader, &space));
    if (json_object_size(space.json) == 0) return WGF_OK;
    lab_tunable *tunables = wgf_arena_alloc(reader->arena, json_object_size(space.json) * sizeof *tunables);
    if (!tunables) return wgf_fail_memory(reader->error);
    result->tunables = tunables;
    for (void *at = json_object_iter(space.json); at; at = json_object_iter_next(space.json, at)) {
        lab_node node = lab_member(&space, json_object_iter_key(at));
        WGF_TRY(read_tunable(reader, &node, &tunables[result->tunable_count++]));
    }
    return WGF_OK;
}

// ---- Cases

static wgf_status read_case(const lab_reader *reader, const lab_node *file, const lab_node *node, lab_case *result) {
    lab_node preset = lab_member(node, "preset");
    lab_tensor *tensors = NULL;
    WGF_TRY(lab_read_string(reader, &preset, &result->preset));
    WGF_TRY(read_attrs(reader, node, result));
    WGF_TRY(read_tensors(reader, node, result, &tensors));
    WGF_TRY(read_limits(reader, node, result));
    WGF_TRY(read_skip(reader, node, result));
    WGF_TRY(lab_read_metrics(reader, node, &result->metric));
    WGF_TRY(read_tunables(reader, file, result));
    WGF_TRY(read_extension(reader, file, result, tensors));
    return read_extension(reader, node, result, tensors);
}

static wgf_status add_case(lab_cases *cases, const lab_reader *reader, const lab_node *file, const lab_node *item) {
    lab_case result = {.source = file->key};
    lab_node name = lab_member(item, "name");
    WGF_TRY(lab_read_object(reader, item));
    WGF_TRY(lab_read_string(reader, &name, &result.name));
    if (!result.name) return lab_refuse(reader, &name, "a string");
    if (!WGF_RESERVE(cases->items, cases->capacity, cases->count + 1)) return wgf_fail_memory(reader->error);

    wgf_text title = {0};
    wgf_text_printf(&title, "%s: case \"%s\"", file->key, result.name);
    wgf_status status =
        read_case(reader, file, &(lab_node){.json = item->json, .key = wgf_text_string(&title)}, &result);
    wgf_text_free(&title);
    if (status == WGF_OK) cases->items[cases->count++] = result;
    return status;
}

wgf_status lab_cases_read(lab_cases *cases, json_t *root, const char *path, wgf_error *error) {
    lab_reader reader = {root, &cases->arena, error};
    lab_node file = {.json = root}, list = lab_member(&file, "cases");
    WGF_TRY(keep(&reader, path, &file.key));
    if (json_array_size(list.json) == 0) return lab_refuse(&reader, &list, "a list of at least one case");
    for (size_t i = 0; i < json_array_size(list.json); i++) {
        lab_node item = lab_item(&list, i);
        WGF_TRY(add_case(cases, &reader, &file, &item));
    }
    return WGF_OK;
}

void lab_cases_free(lab_cases *cases) {
    free(cases->items);
    wgf_arena_free(&cases->arena);
    *cases = (lab_cases){0};
}
