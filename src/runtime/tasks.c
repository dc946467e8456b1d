// Background work, and the one place where callbacks run.
#include "runtime/context.h"

#include <stdlib.h>

wgf_status wgf_context_start(wgf_context *context, wgf_task task) {
    wgf_task **end = &context->tasks;
    while (*end)
        end = &(*end)->next;
    *end = malloc(sizeof task);
    if (!*end) {
        wgf_event_release(task.event);
        return wgf_fail_memory(&context->error);
    }
    task.is_fresh = context->polling;
    **end = task;
    return WGF_OK;
}

static void remove_task(wgf_task **link) {
    wgf_task *task = *link;
    *link = task->next;
    wgf_event_release(task->event);
    free(task);
}

void wgf_context_cancel(wgf_context *context, const void *subject) {
    for (wgf_task **link = &context->tasks; *link;) {
        wgf_task task = **link;
        if (task.subject != subject) {
            link = &(*link)->next;
            continue;
        }
        remove_task(link);
        if (task.callback) task.callback(WGF_CANCELLED, "its list or context was released", task.user);
        link = &context->tasks; // the callback may have changed the queue
    }
}

// Ends the oldest task that is due, and says whether there was one. Its callback may change the queue in any way.
static bool end_a_task(wgf_context *context) {
    for (wgf_task **link = &context->tasks; *link; link = &(*link)->next) {
        // A runtime may end one step's read while the next is submitted, so one poll could run a whole reply.
        if ((*link)->is_fresh && (*link)->event) continue;
        wgf_error error = {0};
        wgf_status status = (*link)->advance(*link, &error);
        if (status == WGF_PENDING) continue;
        wgf_task ended = **link;
        remove_task(link);
        if (status != WGF_OK) context->error = error;
        if (status != WGF_OK && context->late.status == WGF_OK) context->late = error;
        const char *interrupted = wgf_trace_switch(context, NULL);
        if (ended.callback) ended.callback(status, status == WGF_OK ? "" : error.message, ended.user);
        wgf_trace_switch(context, interrupted);
        return true;
    }
    return false;
}

static wgf_status poll_once(wgf_context *context, bool *progressed) {
    if (!context || !context->driver) return wgf_context_check(context);
    if (context->polling)
        return wgf_fail(&context->error, WGF_INVALID, "wgf_poll or wgf_wait was called in a callback");
    bool busy = wgf_driver_poll(context->driver);
    for (wgf_task *task = context->tasks; task; task = task->next)
        task->is_fresh = false;
    context->polling = true;
    while (end_a_task(context))
        *progressed = true;
    context->polling = false;
    // A callback may have submitted more work.
    if (*progressed && !context->tasks) busy = wgf_driver_poll(context->driver);
    if (busy || context->tasks) return WGF_PENDING;

    wgf_status status = context->late.status;
    if (status != WGF_OK) context->error = context->late;
    if (status == WGF_OK) status = wgf_driver_late_failure(context->driver, &context->error);
    context->late.status = WGF_OK;
    return status != WGF_OK ? status : wgf_context_check(context);
}

wgf_status wgf_poll(wgf_context *context) {
    bool progressed = false;
    return poll_once(context, &progressed);
}

static const char *reason_to_wait(const wgf_context *context) {
    for (const wgf_task *task = context->tasks; task; task = task->next) {
        if (task->compiles) return "compile";
    }
    return "wait";
}

wgf_status wgf_wait(wgf_context *context) {
    if (!context) return WGF_INVALID;
    for (uint32_t idle_polls = 0;;) {
        if (context->tracer.on_span) wgf_trace_switch(context, reason_to_wait(context));
        bool progressed = false;
        wgf_status status = poll_once(context, &progressed);
        if (status != WGF_PENDING) return wgf_trace_end(context, status);
        idle_polls = progressed ? 0 : idle_polls + 1;
        wgf_driver_pause(idle_polls);
    }
}
