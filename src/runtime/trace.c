// Tracing: the host's spans, and submissions with a pair of timestamps around each dispatch.
#include "base/arena.h"
#include "base/array.h"
#include "base/clock.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

wgf_status wgf_context_trace(wgf_context *context, wgf_trace_callback on_span, void *user) {
    if (!context) return WGF_INVALID;
    if (on_span) WGF_TRY(wgf_context_check(context));
    context->tracer = (wgf_tracer){.on_span = on_span, .user = user, .origin = wgf_now()};
    return WGF_OK;
}

void wgf_trace_shapes(const wgf_problem *problem, wgf_text *text) {
    size_t start = text->length;
    for (size_t slot = 0; problem->op->slots[slot].name; slot++) {
        const wgf_tensor *tensor = &problem->stored[slot];
        if (!tensor->dtype) continue;
        wgf_text_printf(text, "%s%s:%s[", text->length > start ? " " : "", problem->op->slots[slot].name,
                        wgf_dtype_names[tensor->dtype]);
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            wgf_text_printf(text, "%s%" PRIu64, axis ? "," : "", tensor->shape[axis]);
        wgf_text_append(text, "]", 1);
    }
}

// ---- The host

const char *wgf_trace_switch(wgf_context *context, const char *activity) {
    wgf_tracer *tracer = &context->tracer;
    const char *ended = tracer->activity;
    if (!tracer->on_span || activity == ended) return ended;
    double now = wgf_now() - tracer->origin;
    if (ended) {
        wgf_trace_span span = {.start = tracer->activity_start, .seconds = now - tracer->activity_start, .name = ended};
        span.variant = span.shader = span.shapes = "";
        tracer->on_span(&span, tracer->user);
    }
    tracer->activity = activity;
    tracer->activity_start = now;
    return ended;
}

wgf_status wgf_trace_end(wgf_context *context, wgf_status status) {
    wgf_trace_switch(context, NULL);
    return status;
}

// ---- The GPU

typedef struct submission {
    wgf_event *stamps;
    size_t count;        // of dispatches
    double submitted_at; // on the host's clock
} submission;

// One call's work. It has copies of the labels, since its lists may be released before it has run.
typedef struct traced_run {
    wgf_context *context;
    wgf_arena arena;
    wgf_trace_span *spans; // one for each command, lacking its times
    size_t span_count, next_span;
    submission *submissions;
    size_t submitted, reported;
    double *seconds;
    wgf_callback on_done;
    void *user;
} traced_run;

bool wgf_traces_dispatches(const wgf_context *context) {
    return context->tracer.on_span && wgf_driver_tick_seconds(context->driver) > 0;
}

// Some GPUs' timestamps are too large for a double to tell apart, and some now and then go backwards.
static double seconds_between(const wgf_context *context, uint64_t from, uint64_t to) {
    return to > from ? (double)(to - from) * wgf_driver_tick_seconds(context->driver) : 0;
}

// WebGPU does not relate the GPU's clock to the host's. So work is put where the GPU's clock says, counting from the
// work before, but is moved if it would begin before it was submitted or end after it was seen to have ended.
static double place_on_host_clock(const wgf_context *context, const submission *work, uint64_t first_tick,
                                  double length) {
    const wgf_tracer *tracer = &context->tracer;
    double start = work->submitted_at - tracer->origin;
    if (tracer->submissions > 0)
        start = fmax(start, tracer->last_end + seconds_between(context, tracer->last_end_tick, first_tick));
    return fmax(fmin(start, wgf_now() - tracer->origin - length), tracer->last_end);
}

static void report(traced_run *run, const submission *work) {
    wgf_context *context = run->context;
    wgf_tracer *tracer = &context->tracer;
    const uint64_t *ticks = wgf_event_bytes(work->stamps), last_tick = ticks[2 * work->count - 1];
    double length = seconds_between(context, ticks[0], last_tick);
    if (run->seconds) *run->seconds += length;
    if (!tracer->on_span) return;
    double start = place_on_host_clock(context, work, ticks[0], length);
    tracer->submissions++;
    tracer->last_end_tick = last_tick;
    for (size_t i = 0; i < work->count; i++) {
        wgf_trace_span span = run->spans[(run->next_span + i) % run->span_count];
        span.submission = tracer->submissions;
        // Passes that share no buffer may overlap. The time that they share goes to the first.
        span.start = fmax(start + seconds_between(context, ticks[0], ticks[2 * i]), tracer->last_end);
        tracer->last_end = fmax(start + seconds_between(context, ticks[0], ticks[2 * i + 1]), span.start);
        span.seconds = tracer->last_end - span.start;
        tracer->on_span(&span, tracer->user);
    }
}

static wgf_status advance_run(wgf_task *task, wgf_error *error) {
    traced_run *run = task->subject;
    for (; run->reported < run->submitted; run->reported++) {
        const submission *work = &run->submissions[run->reported];
        WGF_TRY(wgf_event_status(work->stamps, error));
        const char *interrupted = wgf_trace_switch(run->context, "trace");
        report(run, work);
        wgf_trace_switch(run->context, interrupted);
        run->next_span = (run->next_span + work->count) % run->span_count;
    }
    return WGF_OK;
}

static void free_run(traced_run *run) {
    for (size_t i = 0; i < run->submitted; i++)
        wgf_event_release(run->submissions[i].stamps);
    wgf_arena_free(&run->arena);
    free(run->submissions);
    free(run);
}

static void end_run(wgf_status status, const char *message, void *user) {
    traced_run ended = *(traced_run *)user;
    free_run(user);
    if (ended.on_done) ended.on_done(status, message, ended.user);
}

static wgf_status copy_labels(traced_run *run, const wgf_command *commands) {
    run->spans = wgf_arena_alloc(&run->arena, run->span_count * sizeof *run->spans);
    for (size_t i = 0; run->spans && i < run->span_count; i++) {
        const wgf_label *label = commands[i].label;
        run->spans[i] = (wgf_trace_span){.track = WGF_TRACE_GPU,
                                         .workgroups = (uint64_t)commands[i].grid[0] * commands[i].grid[1],
                                         .name = label->op,
                                         .variant = label->variant,
                                         .shader = label->shader,
                                         .shapes = wgf_arena_copy(&run->arena, label->shapes, strlen(label->shapes))};
    }
    return run->arena.failed ? wgf_fail_memory(&run->context->error) : WGF_OK;
}

static wgf_status submit_run(traced_run *run, const wgf_command *commands, uint64_t total) {
    wgf_context *context = run->context;
    run->submissions = wgf_allocate(total / WGF_MOST_STAMPED + 1, sizeof *run->submissions);
    wgf_command *batch = wgf_arena_alloc(&run->arena, (size_t)wgf_min(total, WGF_MOST_STAMPED) * sizeof *batch);
    if (!run->submissions || !batch) return wgf_fail_memory(&context->error);
    for (uint64_t done = 0; done < total; done += WGF_MOST_STAMPED) {
        submission *work = &run->submissions[run->submitted];
        work->count = (size_t)wgf_min(total - done, WGF_MOST_STAMPED);
        for (size_t i = 0; i < work->count; i++)
            batch[i] = commands[(done + i) % run->span_count];
        WGF_TRY(wgf_driver_submit_stamped(context->driver, batch, work->count, &work->stamps, &context->error));
        work->submitted_at = wgf_now();
        run->submitted++;
    }
    return wgf_context_start(context,
                             (wgf_task){.advance = advance_run, .subject = run, .callback = end_run, .user = run});
}

wgf_status wgf_trace_submit(wgf_context *context, const wgf_command *commands, size_t count, uint32_t repeats,
                            double *seconds, wgf_callback on_done, void *user) {
    traced_run *run = malloc(sizeof *run);
    if (!run) return wgf_fail_memory(&context->error);
    *run = (traced_run){.context = context, .span_count = count, .on_done = on_done, .user = user};
    run->seconds = seconds;
    wgf_status status = copy_labels(run, commands);
    if (status == WGF_OK) status = submit_run(run, commands, (uint64_t)count * repeats);
    if (status != WGF_OK) free_run(run);
    return status;
}
