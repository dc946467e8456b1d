// Plans problems for devices that are only described, with no GPU. Reads a JSON list of requests on standard input,
// and writes a list of answers: the choice or the refusal, and each dispatch with what it was rendered from.
#include "ops/registry.h"
#include "planner/lower.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t number(const json_t *object, const char *key) {
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static wgf_caps read_caps(const json_t *device) {
#define READ(field) .field = number(device, #field)
    wgf_caps caps = {
        READ(max_buffer_bytes),    READ(max_binding_bytes),       READ(features),          READ(kind),
        READ(max_storage_buffers), READ(storage_alignment),       READ(uniform_alignment), READ(max_workgroup_bytes),
        READ(max_workgroup_size),  READ(max_workgroups_per_axis), READ(min_subgroup_size), READ(max_subgroup_size),
        READ(implicit_subgroups),
    };
#undef READ
    const json_t *fragments = json_object_get(device, "fragments");
    for (; caps.fragment_count < json_array_size(fragments); caps.fragment_count++) {
        const json_t *f = json_array_get(fragments, caps.fragment_count);
        caps.fragments[caps.fragment_count] =
            (wgf_fragment){number(f, "input"), number(f, "result"), number(f, "m"), number(f, "n"), number(f, "k")};
    }
    return caps;
}

static void read_desc(const wgf_op *op, const json_t *fields, wgf_desc *desc) {
    *desc = (wgf_desc){(uint32_t)op->desc_size, op->tag};
    for (const wgf_field *field = op->fields; field->name; field++) {
        const json_t *value = json_object_get(fields, field->name);
        void *address = (char *)desc + field->offset;
        if (field->type == WGF_FIELD_STRIDES) {
            for (size_t i = 0; i < json_array_size(value); i++)
                ((uint64_t *)address)[i] = (uint64_t)json_integer_value(json_array_get(value, i));
        } else if (field->type == WGF_FIELD_FLOAT) {
            *(float *)address = (float)json_number_value(value);
        } else {
            *(uint32_t *)address = (uint32_t)json_integer_value(value);
        }
    }
}

// "places" gives a slot its [buffer number, byte offset]. The others each have a buffer to themselves.
static void read_places(const wgf_problem *problem, const json_t *places, wgf_place *views) {
    static char buffers[2 * WGF_MAX_SLOTS];
    for (size_t slot = 0; problem->op->slots[slot].name; slot++) {
        const json_t *place = json_object_get(places, problem->op->slots[slot].name);
        size_t buffer = place ? (size_t)json_integer_value(json_array_get(place, 0)) : WGF_MAX_SLOTS + slot;
        views[slot] = (wgf_place){WGF_CALLERS_BUFFER, (wgf_buffer *)&buffers[buffer],
                                  (uint64_t)json_integer_value(json_array_get(place, 1)), UINT64_C(1) << 50};
    }
}

static json_t *to_json(jinja_value value) {
    switch (value.type) {
    case JINJA_BOOL: return json_boolean(value.boolean);
    case JINJA_INT: return json_integer(value.integer);
    case JINJA_STRING: return json_string(value.string);
    case JINJA_LIST:
    case JINJA_DICT: break;
    default: return json_null();
    }
    json_t *items = value.type == JINJA_LIST ? json_array() : json_object();
    for (size_t i = 0; i < value.items->count; i++) {
        json_t *item = to_json(value.items->values[i]);
        value.type == JINJA_LIST ? json_array_append_new(items, item)
                                 : json_object_set_new(items, value.items->keys[i], item);
    }
    return items;
}

static wgf_status record(const wgf_dispatch *dispatch, void *dispatches, wgf_error *error) {
    (void)error;
    json_t *bindings = json_array();
    for (uint32_t i = 0; i < dispatch->bindings.count; i++) {
        const wgf_binding *b = &dispatch->bindings.items[i];
        json_array_append_new(bindings, json_pack("{sI sI sI sb}", "buffer",
                                                  (json_int_t)(uintptr_t)b->start.buffer + b->start.owner, "offset",
                                                  (json_int_t)b->start.offset, "bytes", (json_int_t)b->bytes,
                                                  "writable", b->writable));
    }
    const uint32_t *words = dispatch->uniforms + dispatch->grid_word;
    json_t *range = dispatch->is_sliced ? json_pack("[ii]", words[2], words[3]) : json_pack("[ii]", 0, words[1]);
    json_array_append_new(dispatches,
                          json_pack("{ss so ss s[ii] so so si sI}", "shader", dispatch->shader, "values",
                                    to_json(dispatch->values), "wgsl", dispatch->wgsl.data, "grid", dispatch->grid[0],
                                    dispatch->grid[1], "bindings", bindings, "range", range, "workgroups", words[1],
                                    "operations", (json_int_t)dispatch->operations));
    return WGF_OK;
}

static wgf_status plan(const json_t *request, jinja_environment *templates, json_t *answer, wgf_error *error) {
    const wgf_op *op = wgf_op_by_name(json_string_value(json_object_get(request, "op")));
    wgf_caps caps = read_caps(json_object_get(request, "device"));
    wgf_forced forced = {json_string_value(json_object_get(request, "variant")),
                         json_string_value(json_object_get(request, "knobs"))};
    uint64_t desc[128] = {0};
    read_desc(op, json_object_get(request, "desc"), (wgf_desc *)desc);
    wgf_problem problem;
    WGF_TRY(wgf_problem_init(&problem, op, (wgf_desc *)desc, error));

    wgf_choice choice;
    wgf_text explanation = {0};
    wgf_status status = wgf_select(&problem, &caps, forced, &choice, &explanation, error);
    if (status == WGF_OK) {
        wgf_place views[WGF_MAX_SLOTS] = {0};
        read_places(&problem, json_object_get(request, "places"), views);
        wgf_lowering lowering = {&caps, templates, number(request, "submission_limit"), record, json_array(), {0}};
        json_object_set_new(answer, "variant", json_string(choice.variant->name));
        json_object_set_new(answer, "explanation", json_string(explanation.data));
        json_object_set_new(answer, "dispatches", lowering.user);
        status = wgf_lower(&lowering, &problem, &choice, views, error);
    }
    wgf_text_free(&explanation);
    wgf_problem_free(&problem);
    return status;
}

int main(void) {
    json_t *requests = json_loadf(stdin, 0, NULL);
    json_t *answers = json_array();
    jinja_environment *templates = jinja_environment_create(wgf_load_shader, NULL);
    for (size_t i = 0; i < json_array_size(requests); i++) {
        json_t *answer = json_object();
        wgf_error error;
        wgf_status status = plan(json_array_get(requests, i), templates, answer, &error);
        json_object_set_new(answer, "status", json_string(wgf_status_name(status)));
        if (status != WGF_OK) json_object_set_new(answer, "error", json_string(error.message));
        json_array_append_new(answers, answer);
    }
    int failed = !requests || json_dumpf(answers, stdout, JSON_COMPACT) != 0;
    jinja_environment_release(templates);
    json_decref(answers);
    json_decref(requests);
    return failed;
}
