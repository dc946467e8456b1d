// Plans problems for devices that are only described, with no GPU. Reads a JSON list of requests on standard input,
// and writes a list of answers: the choice or the refusal, and each dispatch with what it was rendered from.
// A request's device is its capabilities or a profile's name; its problem is a desc, a file of cases, or a prefetch.
#include "lab/export/plan.h"
#include "lab/files/case_file.h"
#include "lab/rehearsal.h"
#include "ops/registry.h"
#include "planner/prefetch.h"
#include "planner/profile.h"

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

static json_t *describe_bindings(const wgf_dispatch *dispatch) {
    json_t *bindings = json_array();
    for (uint32_t i = 0; i < dispatch->bindings.count; i++) {
        const wgf_binding *b = &dispatch->bindings.items[i];
        json_array_append_new(bindings, json_pack("{sI sI sI sb}", "buffer",
                                                  (json_int_t)(uintptr_t)b->start.buffer + b->start.owner, "offset",
                                                  (json_int_t)b->start.offset, "bytes", (json_int_t)b->bytes,
                                                  "writable", b->writable));
    }
    return bindings;
}

static wgf_status record(const wgf_dispatch *dispatch, void *dispatches, wgf_error *error) {
    (void)error;
    json_t *bindings = describe_bindings(dispatch);
    const uint32_t *words = dispatch->uniforms + dispatch->grid_word;
    json_t *range = dispatch->is_sliced ? json_pack("[ii]", words[2], words[3]) : json_pack("[ii]", 0, words[1]);
    json_array_append_new(dispatches,
                          json_pack("{ss so ss s[ii] so so si sI}", "shader", dispatch->shader, "values",
                                    lab_values_as_json(dispatch->values), "wgsl", dispatch->wgsl.data, "grid",
                                    dispatch->grid[0], dispatch->grid[1], "bindings", bindings, "range", range,
                                    "workgroups", words[1], "operations", (json_int_t)dispatch->operations));
    return WGF_OK;
}

// Many cases share a shader, so the answer's "dispatches" is {wgsl: [dispatch]}.
static wgf_status record_by_shader(const wgf_dispatch *dispatch, void *shaders, wgf_error *error) {
    (void)error;
    if (!json_object_get(shaders, dispatch->wgsl.data)) json_object_set_new(shaders, dispatch->wgsl.data, json_array());
    json_array_append_new(
        json_object_get(shaders, dispatch->wgsl.data),
        json_pack("{s[ii] so}", "grid", dispatch->grid[0], dispatch->grid[1], "bindings", describe_bindings(dispatch)));
    return WGF_OK;
}

static wgf_status plan_cases(const json_t *request, wgf_lowering lowering, const wgf_rows *rows, json_t *answer,
                             wgf_error *error) {
    lab_cases cases = {0};
    wgf_status status = lab_cases_read(&cases, json_object_get(request, "cases"), "cases", error);
    lab_rehearsal rehearsal = {.lowering = lowering, .rows = rows, .guarded = number(request, "guarded")};
    rehearsal.lowering.emit = record_by_shader;
    rehearsal.lowering.user = json_object();
    json_t *refusals = json_object();
    json_object_set_new(answer, "dispatches", rehearsal.lowering.user);
    json_object_set_new(answer, "refusals", refusals);
    for (size_t i = 0; i < cases.count && status == WGF_OK; i++) {
        lab_case *source = &cases.items[i];
        if (!source->op) source->op = json_string_value(json_object_get(request, "op"));
        if (lab_rehearse(&rehearsal, source, source->choice, error) != WGF_OK)
            json_object_set_new(refusals, source->name, json_string(error->message));
    }
    wgf_text_free(&rehearsal.explanation);
    lab_cases_free(&cases);
    return status;
}

static wgf_status plan_desc(const json_t *request, wgf_lowering lowering, const wgf_rows *rows, json_t *answer,
                            wgf_error *error) {
    const wgf_op *op = wgf_op_by_name(json_string_value(json_object_get(request, "op")));
    wgf_forced forced = {json_string_value(json_object_get(request, "variant")),
                         json_string_value(json_object_get(request, "knobs"))};
    uint64_t desc[128] = {0};
    read_desc(op, json_object_get(request, "desc"), (wgf_desc *)desc);
    wgf_problem problem;
    WGF_TRY(wgf_problem_init(&problem, op, (wgf_desc *)desc, error));

    wgf_choice choice;
    wgf_text explanation = {0};
    wgf_status status = wgf_select_tuned(&problem, lowering.caps, rows, forced, &choice, &explanation, error);
    if (status == WGF_OK) {
        wgf_place views[WGF_MAX_SLOTS] = {0};
        read_places(&problem, json_object_get(request, "places"), views);
        lowering.user = json_array();
        json_object_set_new(answer, "variant", json_string(choice.variant->name));
        json_object_set_new(answer, "explanation", json_string(explanation.data));
        json_object_set_new(answer, "dispatches", lowering.user);
        status = wgf_lower(&lowering, &problem, &choice, views, error);
    }
    wgf_text_free(&explanation);
    wgf_problem_free(&problem);
    return status;
}

// "prefetch" lists stretches, each in buffers of its own.
static wgf_status plan_prefetch(const json_t *request, wgf_lowering lowering, json_t *answer, wgf_error *error) {
    static char buffers[WGF_MAX_OPERANDS][2];
    wgf_stretch stretches[WGF_MAX_OPERANDS];
    const json_t *given = json_object_get(request, "prefetch");
    size_t count = wgf_min(json_array_size(given), WGF_MAX_OPERANDS);
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(given, i);
        wgf_place data = {WGF_CALLERS_BUFFER, (wgf_buffer *)&buffers[i][0], number(item, "offset"), UINT64_C(1) << 50};
        wgf_place table = {WGF_CALLERS_BUFFER, (wgf_buffer *)&buffers[i][1], 0, UINT64_C(1) << 50};
        stretches[i] =
            (wgf_stretch){data, table, number(item, "bytes"), number(item, "pages"), number(item, "page_bytes")};
    }
    lowering.user = json_array();
    json_object_set_new(answer, "dispatches", lowering.user);
    return wgf_lower_prefetch(&lowering, stretches, count, UINT64_MAX, error);
}

// A profile follows the request's "tuning" if there is one, and its own rows if not.
static wgf_status read_device(const json_t *request, wgf_profile *profile, wgf_rows *rows, wgf_error *error) {
    const json_t *device = json_object_get(request, "device"), *tuning = json_object_get(request, "tuning");
    if (!json_is_string(device)) {
        profile->caps = read_caps(device);
        return WGF_OK;
    }
    WGF_TRY(wgf_profile_find(json_string_value(device), profile, error));
    wgf_profile_restrict(&profile->caps,
                         WGF_OPEN(.without = number(request, "without"), .checks = number(request, "checks"),
                                  .default_limits = number(request, "default_limits")));
    if (!tuning) return wgf_rows_add_shipped(rows, &profile->adapter, error);
    return wgf_rows_add(rows, &profile->adapter, json_string_value(tuning), json_string_length(tuning), error);
}

static wgf_status plan(const json_t *request, jinja_environment *templates, json_t *answer, wgf_error *error) {
    wgf_profile profile;
    wgf_rows rows = {0};
    wgf_status status = read_device(request, &profile, &rows, error);
    wgf_lowering lowering = {&profile.caps, templates, number(request, "submission_limit"), record, NULL, {0}, false};
    if (status == WGF_OK && json_object_get(request, "prefetch")) {
        status = plan_prefetch(request, lowering, answer, error);
    } else if (status == WGF_OK) {
        status = (json_object_get(request, "cases") ? plan_cases : plan_desc)(request, lowering, &rows, answer, error);
    }
    wgf_rows_free(&rows);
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
