// The public functions on lists. A WebGPU command buffer can be submitted only once, so a list is our own array of
// pipelines, bind groups and grids, encoded anew for each run.
#include "base/array.h"
#include "runtime/context.h"
#include "runtime/upcoming.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(WGF_MAX_OPERANDS + 1 <= WGF_MAX_BINDINGS, "a dispatch binds its operands and its uniforms");

// One dispatch, as it is kept until its bind group can be made.
typedef struct step {
    wgf_pipeline *pipeline;
    wgf_binding bindings[WGF_MAX_OPERANDS];
    uint64_t uniforms_at, uniform_bytes;
    uint32_t grid[2];
    uint64_t operations;
    wgf_label label;
    size_t shapes_at; // in the list's text, which moves until the list is finished
} step;

struct wgf_list {
    wgf_context *context;
    uint64_t most_operations; // in a part. 0: no limit
    bool specializes, finished;
    wgf_error state; // once finished: WGF_PENDING, and then how that ended

    step *steps;
    size_t count, capacity;
    wgf_text shapes;                       // of the labels, which are kept because tracing may begin at any time
    wgf_text uniforms;                     // each step adds a slice
    uint64_t owned_bytes[WGF_OWNER_COUNT]; // steps run in turn, so they share these buffers

    wgf_buffer *uniform_buffer, *owned[WGF_OWNER_COUNT];
    wgf_command *commands;
    size_t *part_starts, part_count; // part i has the commands from part_starts[i] up to part_starts[i + 1]
};

wgf_status wgf_context_limit_submissions(wgf_context *context, uint64_t operations) {
    WGF_TRY(wgf_context_check(context));
    context->submission_limit = operations;
    return WGF_OK;
}

wgf_status wgf_list_create(wgf_context *context, wgf_list **list) {
    if (list) *list = NULL;
    WGF_TRY(wgf_context_check(context));
    if (!list) return wgf_refuse_null(context, "wgf_list_create", "list");
    *list = calloc(1, sizeof **list);
    if (!*list) return wgf_fail_memory(&context->error);
    (*list)->context = context;
    (*list)->most_operations = context->submission_limit;
    context->references++;
    return WGF_OK;
}

static void drop_steps_from(wgf_list *list, size_t first) {
    for (; list->count > first; list->count--) {
        const step *last = &list->steps[list->count - 1];
        for (uint32_t i = 0; i < last->pipeline->storage_count; i++) {
            wgf_buffer *buffer = last->bindings[i].start.buffer;
            if (buffer) wgf_driver_drop_buffer(list->context->driver, buffer);
        }
        last->pipeline->users--;
        list->uniforms.length = last->uniforms_at;
    }
}

void wgf_list_release(wgf_list *list) {
    if (!list) return;
    wgf_driver *driver = list->context->driver;
    wgf_context_cancel(list->context, list);
    for (size_t i = 0; list->commands && i < list->count; i++)
        wgf_driver_release_bind_group(driver, list->commands[i].group);
    drop_steps_from(list, 0);
    wgf_driver_release_buffer(driver, list->uniform_buffer);
    for (size_t owner = 0; owner < WGF_OWNER_COUNT; owner++)
        wgf_driver_release_buffer(driver, list->owned[owner]);
    wgf_text_free(&list->uniforms);
    wgf_text_free(&list->shapes);
    free(list->part_starts);
    free(list->commands);
    free(list->steps);
    wgf_context_unreference(list->context);
    free(list);
}

// ---- Adding

static wgf_status place_view(wgf_context *context, const wgf_problem *problem, uint32_t slot, wgf_view view,
                             wgf_place *place) {
    const wgf_tensor *tensor = &problem->stored[slot];
    const char *name = problem->op->slots[slot].name;
    if (!tensor->dtype && view.buffer) {
        return wgf_invalid(problem, &context->error, "%s has a view, but the desc does not ask for that tensor", name);
    }
    uint64_t bytes = wgf_tensor_span_bytes(tensor);
    if (bytes == 0) return WGF_OK;
    WGF_TRY(wgf_view_check(context, view, bytes, WGF_USE_STORAGE, problem->op->name, name));
    if (view.offset % wgf_dtype_bytes(tensor->dtype) != 0) {
        return wgf_invalid(problem, &context->error,
                           "%s has offset %" PRIu64 ", which is no whole number of %s elements", name, view.offset,
                           wgf_dtype_names[tensor->dtype]);
    }
    *place = (wgf_place){WGF_CALLERS_BUFFER, view.buffer, view.offset,
                         wgf_driver_buffer_bytes(context->driver, view.buffer)};
    return WGF_OK;
}

static wgf_status place_views(wgf_context *context, const wgf_problem *problem, const wgf_view *views, size_t count,
                              wgf_place *places) {
    size_t slot = 0;
    for (; problem->op->slots[slot].name; slot++)
        WGF_TRY(
            place_view(context, problem, (uint32_t)slot, slot < count ? views[slot] : (wgf_view){0}, &places[slot]));
    for (; slot < count; slot++) {
        if (views[slot].buffer) return wgf_invalid(problem, &context->error, "it has no slot %zu", slot);
    }
    return WGF_OK;
}

static wgf_status add_step(const wgf_dispatch *dispatch, void *user, wgf_error *error) {
    wgf_list *list = user;
    wgf_context *context = list->context;
    step added = {
        .uniforms_at = list->uniforms.length,
        .uniform_bytes = dispatch->uniform_words * sizeof(uint32_t),
        .grid = {dispatch->grid[0], dispatch->grid[1]},
        .operations = dispatch->operations,
    };
    wgf_text_append(&list->uniforms, dispatch->uniforms, added.uniform_bytes);
    while (!list->uniforms.failed && list->uniforms.length % wgf_context_info(context)->caps->uniform_alignment != 0)
        wgf_text_append(&list->uniforms, &(uint32_t){0}, sizeof(uint32_t));
    if (list->uniforms.failed || !WGF_RESERVE(list->steps, list->capacity, list->count + 1))
        return wgf_fail_memory(error);
    added.pipeline = wgf_pipelines_use(&context->pipelines, dispatch);
    if (!added.pipeline) return wgf_fail_memory(error);
    for (uint32_t i = 0; i < dispatch->bindings.count; i++) {
        added.bindings[i] = dispatch->bindings.items[i];
        if (added.bindings[i].start.buffer) wgf_driver_hold_buffer(context->driver, added.bindings[i].start.buffer);
    }
    list->steps[list->count++] = added;
    return WGF_OK;
}

// `problem` may be NULL.
static wgf_status label_steps_from(wgf_list *list, size_t first, const char *op, const char *variant,
                                   const wgf_problem *problem) {
    for (size_t i = first; i < list->count; i++) {
        step *added = &list->steps[i];
        added->label = (wgf_label){op, variant, added->pipeline->shader, NULL};
        added->shapes_at = list->shapes.length;
    }
    if (problem) wgf_trace_shapes(problem, &list->shapes);
    wgf_text_append(&list->shapes, "", 1);
    return list->shapes.failed ? wgf_fail_memory(&list->context->error) : WGF_OK;
}

static wgf_status check_unfinished(wgf_list *list, const char *function) {
    if (!list) return WGF_INVALID;
    WGF_TRY(wgf_context_check(list->context));
    return list->finished ? wgf_fail(&list->context->error, WGF_INVALID, "%s: the list is finished", function) : WGF_OK;
}

wgf_status wgf_list_specialize(wgf_list *list) {
    WGF_TRY(check_unfinished(list, "wgf_list_specialize"));
    list->specializes = true;
    return WGF_OK;
}

static wgf_lowering lowering_into(wgf_list *list) {
    return (wgf_lowering){.caps = wgf_context_info(list->context)->caps,
                          .templates = list->context->templates,
                          .most_operations = list->most_operations,
                          .emit = add_step,
                          .user = list,
                          .specializes = list->specializes};
}

wgf_status wgf_list_add(wgf_list *list, const wgf_plan *plan, const wgf_view *views, size_t view_count) {
    WGF_TRY(check_unfinished(list, "wgf_list_add"));
    wgf_context *context = list->context;
    if (!plan || (!views && view_count > 0)) return wgf_refuse_null(context, "wgf_list_add", plan ? "views" : "plan");
    if (plan->context != context)
        return wgf_fail(&context->error, WGF_INVALID, "wgf_list_add: the plan is another context's");
    wgf_place places[WGF_MAX_SLOTS] = {0};
    WGF_TRY(place_views(context, &plan->problem, views, view_count, places));

    size_t count_before = list->count;
    wgf_lowering lowering = lowering_into(list);
    wgf_status status =
        WGF_TRACED(context, "record", wgf_lower(&lowering, &plan->problem, &plan->choice, places, &context->error));
    if (status == WGF_OK)
        status = label_steps_from(list, count_before, plan->problem.op->name, wgf_plan_variant(plan), &plan->problem);
    if (status != WGF_OK) {
        drop_steps_from(list, count_before);
        return status;
    }
    for (size_t owner = 0; owner < WGF_OWNER_COUNT; owner++)
        list->owned_bytes[owner] = wgf_max(list->owned_bytes[owner], lowering.owned_bytes[owner]);
    return WGF_OK;
}

wgf_status wgf_list_prefetch(wgf_list *list, const wgf_upcoming *upcoming, size_t count, uint64_t most_bytes) {
    WGF_TRY(check_unfinished(list, "wgf_list_prefetch"));
    wgf_context *context = list->context;
    wgf_stretches stretches;
    WGF_TRY(wgf_place_upcoming(context, upcoming, count, &stretches));

    size_t count_before = list->count;
    wgf_lowering lowering = lowering_into(list);
    wgf_status status =
        WGF_TRACED(context, "record",
                   wgf_lower_prefetch(&lowering, stretches.items, stretches.count, most_bytes, &context->error));
    if (status == WGF_OK) status = label_steps_from(list, count_before, "prefetch", "plain", NULL);
    if (status != WGF_OK) drop_steps_from(list, count_before);
    return status;
}

// ---- Finishing

// A model's layers repeat their uniforms. One copy of those stays in the GPU's cache, where many would each be a miss
// that a short dispatch must wait for.
static void share_uniforms(const wgf_list *list, step *own) {
    enum { LONGEST_LAYER = 64 };
    const char *bytes = list->uniforms.data;
    for (const step *other = own; other > list->steps && own - other < LONGEST_LAYER;) {
        other--;
        if (other->uniform_bytes != own->uniform_bytes) continue;
        if (memcmp(bytes + other->uniforms_at, bytes + own->uniforms_at, own->uniform_bytes) != 0) continue;
        own->uniforms_at = other->uniforms_at;
        return;
    }
}

static wgf_status make_command(wgf_list *list, step *from, wgf_command *command, wgf_error *error) {
    wgf_driver *driver = list->context->driver;
    WGF_TRY(wgf_pipeline_compile(from->pipeline, driver, error));
    share_uniforms(list, from);
    wgf_view views[WGF_MAX_OPERANDS + 1] = {{list->uniform_buffer, from->uniforms_at, from->uniform_bytes}};
    for (uint32_t i = 0; i < from->pipeline->storage_count; i++) {
        const wgf_place *start = &from->bindings[i].start;
        wgf_buffer *buffer = start->owner == WGF_CALLERS_BUFFER ? start->buffer : list->owned[start->owner];
        views[i + 1] = (wgf_view){buffer, start->offset, from->bindings[i].bytes};
    }
    from->label.shapes = list->shapes.data + from->shapes_at;
    *command = (wgf_command){
        .pipeline = from->pipeline->compiled, .grid = {from->grid[0], from->grid[1]}, .label = &from->label};
    return wgf_driver_create_bind_group(driver, command->pipeline, views, from->pipeline->storage_count + 1,
                                        &command->group, error);
}

static wgf_status make_commands(wgf_list *list, wgf_error *error) {
    if (list->count == 0) return WGF_OK;
    wgf_driver *driver = list->context->driver;
    for (size_t owner = 0; owner < WGF_OWNER_COUNT; owner++) {
        if (list->owned_bytes[owner] == 0) continue;
        WGF_TRY(
            wgf_driver_create_buffer(driver, list->owned_bytes[owner], WGF_USE_STORAGE, &list->owned[owner], error));
    }
    const wgf_text *uniforms = &list->uniforms;
    WGF_TRY(wgf_driver_create_buffer(driver, uniforms->length, WGF_USE_UNIFORM | WGF_USE_WRITE, &list->uniform_buffer,
                                     error));
    WGF_TRY(wgf_driver_write(driver, list->uniform_buffer, 0, uniforms->data, uniforms->length, error));
    list->commands = calloc(list->count, sizeof *list->commands);
    if (!list->commands) return wgf_fail_memory(error);
    for (size_t i = 0; i < list->count; i++)
        WGF_TRY(make_command(list, &list->steps[i], &list->commands[i], error));
    return WGF_OK;
}

// Each part takes as many steps as fit the limit. Even an empty list has one.
static wgf_status make_parts(wgf_list *list, wgf_error *error) {
    list->part_starts = calloc(list->count + 2, sizeof *list->part_starts);
    if (!list->part_starts) return wgf_fail_memory(error);
    list->part_count = 1;
    uint64_t so_far = 0;
    for (size_t i = 0; list->most_operations > 0 && i < list->count; i++) {
        uint64_t more = list->steps[i].operations;
        if (so_far > 0 && more > 0 && wgf_add_sat(so_far, more) > list->most_operations) {
            list->part_starts[list->part_count++] = i;
            so_far = 0;
        }
        so_far += more;
    }
    list->part_starts[list->part_count] = list->count;
    return WGF_OK;
}

static wgf_status advance_compiling(wgf_task *task, wgf_error *error) {
    wgf_list *list = task->subject;
    for (size_t i = 0; i < list->count; i++) {
        const wgf_pipeline *pipeline = list->steps[i].pipeline;
        wgf_status status = wgf_event_status(pipeline->compiled, error);
        if (status == WGF_PENDING) return status;
        if (status == WGF_OK) continue;
        wgf_error_set(error, status, "%s did not compile: %s", pipeline->shader, error->message);
        list->state = *error;
        return status;
    }
    list->state.status = WGF_OK;
    return WGF_OK;
}

wgf_status wgf_list_finish(wgf_list *list, wgf_callback on_ready, void *user) {
    WGF_TRY(check_unfinished(list, "wgf_list_finish"));
    wgf_context *context = list->context;
    list->finished = true;
    wgf_error_set(&list->state, WGF_PENDING, "the list is still being compiled");
    wgf_status status = make_parts(list, &context->error);
    if (status == WGF_OK) status = WGF_TRACED(context, "compile", make_commands(list, &context->error));
    if (status == WGF_OK) {
        wgf_task task = {
            .advance = advance_compiling, .subject = list, .compiles = true, .callback = on_ready, .user = user};
        status = wgf_context_start(context, task);
    }
    if (status != WGF_OK) list->state = context->error;
    return status;
}

// ---- Running

static wgf_status check_ready(wgf_list *list, const char *function) {
    if (!list) return WGF_INVALID;
    wgf_error *error = &list->context->error;
    WGF_TRY(wgf_context_check(list->context));
    if (!list->finished) return wgf_fail(error, WGF_INVALID, "%s: call wgf_list_finish first", function);
    if (list->state.status != WGF_OK) *error = list->state;
    return list->state.status;
}

wgf_status wgf_list_encode(wgf_list *list, struct WGPUComputePassEncoderImpl *pass) {
    WGF_TRY(check_ready(list, "wgf_list_encode"));
    if (!pass) return wgf_refuse_null(list->context, "wgf_list_encode", "pass");
    wgf_driver_encode(list->context->driver, pass, list->commands, list->count);
    return WGF_OK;
}

size_t wgf_list_parts(const wgf_list *list) {
    return list ? list->part_count : 0;
}

typedef struct command_range {
    const wgf_command *first;
    size_t count;
} command_range;

static command_range commands_of(const wgf_list *list, size_t part) {
    const size_t *starts = &list->part_starts[part];
    return (command_range){list->commands ? list->commands + starts[0] : NULL, starts[1] - starts[0]};
}

wgf_status wgf_list_encode_part(wgf_list *list, size_t part, struct WGPUComputePassEncoderImpl *pass) {
    WGF_TRY(check_ready(list, "wgf_list_encode_part"));
    if (part >= list->part_count) {
        return wgf_fail(&list->context->error, WGF_INVALID, "wgf_list_encode_part: part is %zu, but must be below %zu",
                        part, list->part_count);
    }
    if (!pass) return wgf_refuse_null(list->context, "wgf_list_encode_part", "pass");
    command_range range = commands_of(list, part);
    wgf_driver_encode(list->context->driver, pass, range.first, range.count);
    return WGF_OK;
}

static wgf_status submit(wgf_context *context, const wgf_command *commands, size_t count) {
    if (count > 0 && wgf_traces_dispatches(context))
        return WGF_TRACED(context, "submit", wgf_trace_submit(context, commands, count, 1, NULL, NULL, NULL));
    return WGF_TRACED(context, "submit", wgf_driver_submit(context->driver, commands, count, &context->error));
}

wgf_status wgf_list_submit(wgf_list *list) {
    WGF_TRY(check_ready(list, "wgf_list_submit"));
    for (size_t part = 0; part < list->part_count; part++) {
        command_range range = commands_of(list, part);
        WGF_TRY(submit(list->context, range.first, range.count));
    }
    return WGF_OK;
}

static wgf_status submit_as_one(wgf_context *context, wgf_list *const *lists, size_t count) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += lists[i]->count;
    if (total == 0) return WGF_OK;
    wgf_command *commands = calloc(total, sizeof *commands), *next = commands;
    if (!commands) return wgf_fail_memory(&context->error);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lists[i]->count; j++)
            *next++ = lists[i]->commands[j];
    }
    wgf_status status = submit(context, commands, total);
    free(commands);
    return status;
}

// How many lists, from the first on, stay within all their limits together; at least one.
static size_t count_fitting(wgf_list *const *lists, size_t count) {
    uint64_t operations = 0, limit = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < lists[i]->count; j++)
            operations = wgf_add_sat(operations, lists[i]->steps[j].operations);
        if (lists[i]->most_operations > 0) limit = wgf_min(limit, lists[i]->most_operations);
        if (operations > limit) return i > 0 ? i : 1;
    }
    return count;
}

wgf_status wgf_lists_submit(wgf_context *context, wgf_list *const *lists, size_t count) {
    WGF_TRY(wgf_context_check(context));
    if (count == 0) return WGF_OK;
    if (!lists) return wgf_refuse_null(context, "wgf_lists_submit", "lists");
    for (size_t i = 0; i < count; i++) {
        if (!lists[i] || lists[i]->context != context)
            return wgf_fail(&context->error, WGF_INVALID, "wgf_lists_submit: list %zu is not this context's", i);
        WGF_TRY(check_ready(lists[i], "wgf_lists_submit"));
    }
    for (size_t first = 0, taken = 0; first < count; first += taken) {
        taken = count_fitting(lists + first, count - first);
        WGF_TRY(taken == 1 ? wgf_list_submit(lists[first]) : submit_as_one(context, lists + first, taken));
    }
    return WGF_OK;
}

static wgf_status advance_timing(wgf_task *task, wgf_error *error) {
    WGF_TRY(wgf_event_status(task->event, error));
    *(double *)task->subject = wgf_event_seconds(task->event);
    return WGF_OK;
}

wgf_status wgf_list_time(wgf_list *list, uint32_t repeats, double *seconds, wgf_callback on_done, void *user) {
    WGF_TRY(check_ready(list, "wgf_list_time"));
    wgf_context *context = list->context;
    if (!seconds) return wgf_refuse_null(context, "wgf_list_time", "seconds");
    *seconds = 0;
    if (!(wgf_context_info(context)->caps->features & WGF_FEATURE_TIMESTAMPS)) {
        return wgf_fail(&context->error, WGF_UNSUPPORTED, "wgf_list_time: the device has no timestamp queries");
    }
    if (list->count > 0 && repeats > 0 && wgf_traces_dispatches(context)) {
        return WGF_TRACED(context, "submit",
                          wgf_trace_submit(context, list->commands, list->count, repeats, seconds, on_done, user));
    }
    wgf_task task = {.advance = advance_timing, .subject = seconds, .callback = on_done, .user = user};
    WGF_TRY(wgf_driver_time(context->driver, list->commands, list->count, repeats, &task.event, &context->error));
    return wgf_context_start(context, task);
}
