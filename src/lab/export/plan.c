#include "lab/export/plan.h"

#include "lab/export/templates.h"
#include "lab/op.h"
#include "planner/lower.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_DISPATCHES = 10000, STANDARD_ALIGNMENT = 256, WORKGROUP_TIER = 16384 };

static const char *const owned_names[] = {[WGF_SCRATCH_BUFFER] = "scratch", [WGF_COPIES_BUFFER] = "copies"};

typedef struct planner {
    const lab_layout *layout;
    const lab_target *target;
    wgf_problem problems[LAB_MOST_STEPS];
    wgf_choice choices[LAB_MOST_STEPS];
    char buffers[WGF_MAX_SLOTS]; // the planner tells buffers apart by their addresses
    json_t *work;                // what the lowering in hand has given: buffers, shaders and dispatches
} planner;

void lab_keep_to_standard(wgf_caps *caps, bool with_matrices) {
    caps->storage_alignment = STANDARD_ALIGNMENT;
    caps->implicit_subgroups = 0;
    if (!with_matrices) wgf_profile_restrict(caps, WGF_OPEN(.without = WGF_FEATURE_MATRIX, .checks = caps->checks));
}

const char *lab_buffer_name(const lab_layout *layout, uint32_t buffer) {
    uint32_t first = WGF_MAX_SLOTS, count = 0;
    for (uint32_t slot = WGF_MAX_SLOTS; slot-- > 0;) {
        if (!layout->call->problem.stored[slot].dtype || layout->tensors[slot].buffer != buffer) continue;
        first = slot;
        count++;
    }
    return count > 1 && layout->buffer_count == 1 ? "tensors" : lab_call_name(layout->call, first);
}

// ---- Recording dispatches

json_t *lab_values_as_json(jinja_value value) {
    switch (value.type) {
    case JINJA_BOOL: return json_boolean(value.boolean);
    case JINJA_INT: return json_integer(value.integer);
    case JINJA_FLOAT: return json_real(value.number);
    case JINJA_STRING: return json_string(value.string);
    case JINJA_LIST:
    case JINJA_DICT: break;
    default: return json_null();
    }
    json_t *items = value.type == JINJA_LIST ? json_array() : json_object();
    for (size_t i = 0; i < value.items->count; i++) {
        json_t *item = lab_values_as_json(value.items->values[i]);
        if (value.type == JINJA_LIST) json_array_append_new(items, item);
        if (value.type == JINJA_DICT) json_object_set_new(items, value.items->keys[i], item);
    }
    return items;
}

// Adds the dispatch's shader unless it is there, and gives its number; or -1 if out of memory.
static json_int_t find_shader(json_t *shaders, const wgf_dispatch *dispatch) {
    size_t number = 0;
    for (; number < json_array_size(shaders); number++) {
        const char *wgsl = json_string_value(json_object_get(json_array_get(shaders, number), "wgsl"));
        if (strcmp(wgsl, dispatch->wgsl.data) == 0) return (json_int_t)number;
    }
    json_t *types = json_pack("[s]", "uniform");
    for (uint32_t i = 0; i < dispatch->bindings.count; i++) {
        bool writable = dispatch->bindings.items[i].writable;
        json_array_append_new(types, json_string(writable ? "storage" : "read-only-storage"));
    }
    json_t *shader = json_pack("{sn ss so ss so ss}", "file", "entryPoint", "main", "bindingTypes", types, "template",
                               lab_template_name(dispatch->shader).text, "values", lab_values_as_json(dispatch->values),
                               "wgsl", dispatch->wgsl.data);
    return json_array_append_new(shaders, shader) == 0 ? (json_int_t)number : -1;
}

static wgf_status record(const wgf_dispatch *dispatch, void *user, wgf_error *error) {
    planner *p = user;
    json_t *dispatches = json_object_get(p->work, "dispatches");
    if (json_array_size(dispatches) == MOST_DISPATCHES)
        return lab_invalid(p->layout->call, error, "it takes more than %d dispatches", MOST_DISPATCHES);
    json_t *bindings = json_array(), *uniforms = json_array();
    for (const wgf_binding *b = dispatch->bindings.items; b < dispatch->bindings.items + dispatch->bindings.count;
         b++) {
        const char *name = b->start.owner == WGF_CALLERS_BUFFER
                               ? lab_buffer_name(p->layout, (uint32_t)((const char *)b->start.buffer - p->buffers))
                               : owned_names[b->start.owner];
        json_array_append_new(bindings, json_pack("{ss sI sI}", "buffer", name, "offset", (json_int_t)b->start.offset,
                                                  "size", (json_int_t)b->bytes));
    }
    for (uint32_t i = 0; i < dispatch->uniform_words; i++)
        json_array_append_new(uniforms, json_integer(dispatch->uniforms[i]));
    json_int_t shader = find_shader(json_object_get(p->work, "shaders"), dispatch);
    json_t *item = json_pack("{sI so so s[iii]}", "shader", shader, "uniforms", uniforms, "bindings", bindings, "grid",
                             dispatch->grid[0], dispatch->grid[1], 1);
    return json_array_append_new(dispatches, item) == 0 && shader >= 0 ? WGF_OK : wgf_fail_memory(error);
}

static void add_buffer(planner *p, const char *name, uint64_t bytes, bool is_scratch) {
    json_object_set_new(json_object_get(p->work, "buffers"), name,
                        json_pack("{sI sb}", "size", (json_int_t)bytes, "scratch", is_scratch));
}

// Sets p->work, to be released even after a failure.
static wgf_status lower_steps(planner *p, const wgf_caps *caps, wgf_error *error) {
    const lab_layout *layout = p->layout;
    p->work = json_pack("{s{} s[] s[]}", "buffers", "shaders", "dispatches");
    uint64_t owned[WGF_OWNER_COUNT] = {0};
    for (uint32_t step = 0; step < layout->call->step_count; step++) {
        wgf_place views[WGF_MAX_SLOTS] = {0};
        for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
            const lab_argument *argument = &layout->call->steps[step].arguments[slot];
            if (!argument->is_used) continue;
            lab_range range = layout->tensors[argument->slot];
            views[slot] = (wgf_place){WGF_CALLERS_BUFFER, (wgf_buffer *)&p->buffers[range.buffer],
                                      range.first + argument->offset, layout->buffer_sizes[range.buffer]};
        }
        wgf_lowering lowering = {caps, p->target->templates, p->target->most_operations, record, p, {0}, false};
        WGF_TRY(wgf_lower(&lowering, &p->problems[step], &p->choices[step], views, error));
        for (uint32_t owner = 0; owner < WGF_OWNER_COUNT; owner++)
            owned[owner] = wgf_max(owned[owner], lowering.owned_bytes[owner]);
    }
    for (uint32_t buffer = 0; buffer < layout->buffer_count; buffer++)
        add_buffer(p, lab_buffer_name(layout, buffer), layout->buffer_sizes[buffer], false);
    for (uint32_t owner = 0; owner < WGF_OWNER_COUNT; owner++) {
        if (owned[owner] > 0) add_buffer(p, owned_names[owner], owned[owner], true);
    }
    return WGF_OK;
}

// ---- The plan

static wgf_status choose_steps(planner *p, wgf_error *error) {
    const lab_call *call = p->layout->call;
    const lab_target *target = p->target;
    for (uint32_t step = 0; step < call->step_count; step++) {
        const wgf_op *op = wgf_op_by_tag(call->steps[step].desc->op);
        WGF_TRY(wgf_problem_init(&p->problems[step], op, call->steps[step].desc, error));
        wgf_forced forced = step + 1 == call->step_count ? target->forced : (wgf_forced){0};
        WGF_TRY(wgf_forced_check(op, forced, error));
        WGF_TRY(wgf_select_tuned(&p->problems[step], &target->profile.caps, target->rows, forced, &p->choices[step],
                                 target->explanation, error));
    }
    return WGF_OK;
}

static bool gives_same_work(planner *p, const wgf_caps *caps, const json_t *work) {
    for (uint32_t step = 0; step < p->layout->call->step_count; step++) {
        const wgf_variant *variant = p->choices[step].variant;
        wgf_job job = {.problem = &p->problems[step], .caps = caps};
        memcpy(job.knobs, p->choices[step].knobs, sizeof job.knobs);
        if (variant->refuse && variant->refuse(&job)) return false;
    }
    bool is_same = lower_steps(p, caps, &(wgf_error){0}) == WGF_OK && json_equal(p->work, work);
    json_decref(p->work);
    return is_same;
}

// Variants only say whether their workgroup memory fits, so this finds the least tier at which nothing changes.
static uint32_t least_workgroup_bytes(planner *p, const json_t *work) {
    wgf_caps caps = p->target->profile.caps;
    uint32_t most = caps.max_workgroup_bytes;
    for (caps.max_workgroup_bytes = WORKGROUP_TIER; caps.max_workgroup_bytes < most;) {
        if (gives_same_work(p, &caps, work)) return caps.max_workgroup_bytes;
        caps.max_workgroup_bytes += WORKGROUP_TIER;
    }
    return most;
}

static json_t *describe_tensors(const lab_layout *layout) {
    const lab_call *call = layout->call;
    json_t *tensors = json_object();
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        const wgf_tensor *stored = &call->problem.stored[slot];
        if (!stored->dtype) continue;
        json_t *shape = json_array(), *strides = json_array();
        for (uint32_t axis = 0; axis < stored->rank; axis++) {
            json_array_append_new(shape, json_integer((json_int_t)stored->shape[axis]));
            json_array_append_new(strides, json_integer((json_int_t)stored->strides[axis]));
        }
        lab_range range = layout->tensors[slot];
        json_object_set_new(tensors, lab_call_name(call, slot),
                            json_pack("{ss so so sb ss sI}", "dtype", lab_types[stored->dtype].onnx_name, "shape",
                                      shape, "strides", strides, "output", lab_call_writes(call, slot), "buffer",
                                      lab_buffer_name(layout, range.buffer), "offset", (json_int_t)range.first));
    }
    return tensors;
}

static json_t *describe_knobs(const wgf_choice *choice) {
    json_t *knobs = json_object();
    for (size_t i = 0; choice->variant->knobs[i].name; i++)
        json_object_set_new(knobs, choice->variant->knobs[i].name, json_integer(choice->knobs[i]));
    return knobs;
}

static wgf_status make_plan(planner *p, json_t **plan, wgf_error *error) {
    const lab_layout *layout = p->layout;
    const wgf_profile *profile = &p->target->profile;
    for (uint32_t buffer = 0; buffer < layout->buffer_count; buffer++) {
        if (layout->buffer_sizes[buffer] <= profile->caps.max_buffer_bytes) continue;
        return lab_invalid(layout->call, error,
                           "%s needs a buffer of %" PRIu64 " bytes, beyond the maxBufferSize of %" PRIu64
                           " in the profile %s",
                           lab_buffer_name(layout, buffer), layout->buffer_sizes[buffer],
                           profile->caps.max_buffer_bytes, profile->name);
    }
    WGF_TRY(choose_steps(p, error));
    wgf_status status = lower_steps(p, &profile->caps, error);
    json_t *work = p->work;
    const wgf_choice *choice = &p->choices[layout->call->step_count - 1];
    if (status == WGF_OK && !choice->variant) status = lab_invalid(layout->call, error, "%s", "it has no step to plan");
    if (status == WGF_OK) {
        json_t *needs = lab_plan_requirements(work, &profile->caps, least_workgroup_bytes(p, work));
        *plan = json_pack("{si ss sb ss so so so}", "formatVersion", LAB_PACKAGE_VERSION, "profile", profile->name,
                          "boundsChecks", profile->caps.checks, "algorithm", choice->variant->name, "knobs",
                          describe_knobs(choice), "requires", needs, "tensors", describe_tensors(layout));
        if (json_object_update(*plan, work) != 0) status = wgf_fail_memory(error);
    }
    json_decref(work);
    return status;
}

wgf_status lab_plan_call(const lab_layout *layout, const lab_target *target, json_t **plan, wgf_error *error) {
    *plan = NULL;
    planner p = {.layout = layout, .target = target};
    wgf_status status = make_plan(&p, plan, error);
    for (uint32_t step = 0; step < LAB_MOST_STEPS; step++)
        wgf_problem_free(&p.problems[step]);
    return status;
}
