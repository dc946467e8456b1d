// The runtime's side of wgflash/trace.h.
#ifndef WGF_RUNTIME_TRACE_H
#define WGF_RUNTIME_TRACE_H

#include "base/text.h"
#include "driver/driver.h"
#include "kernel/problem.h"

#include <wgflash/trace.h>

typedef struct wgf_tracer {
    wgf_trace_callback on_span; // NULL: off
    void *user;
    double origin; // the host's clock when tracing began; the other times count from it

    const char *activity; // what the host is doing. NULL: the caller's own work
    double activity_start;

    uint64_t submissions;   // that have been reported
    uint64_t last_end_tick; // of the latest dispatch
    double last_end;        // the same moment on the host's clock
} wgf_tracer;

// What a trace calls a dispatch.
typedef struct wgf_label {
    const char *op, *variant, *shader; // static
    const char *shapes;
} wgf_label;

// Appends text such as "x:f16[8,64] out:f16[8,64]".
void wgf_trace_shapes(const wgf_problem *problem, wgf_text *text);

// Ends the host's span and begins that of `activity`, a literal or NULL. Returns the activity that it ended.
const char *wgf_trace_switch(wgf_context *context, const char *activity);

// Ends the host's span, and passes a status on.
wgf_status wgf_trace_end(wgf_context *context, wgf_status status);

// Gives the status of `call`, which is a span of the host.
#define WGF_TRACED(context, activity, call) (wgf_trace_switch(context, activity), wgf_trace_end(context, call))

bool wgf_traces_dispatches(const wgf_context *context);

// Submits at least one command at least once, each in a pass of its own, and reports their spans once they have run.
// Adds their GPU time to *seconds, unless that is NULL.
wgf_status wgf_trace_submit(wgf_context *context, const wgf_command *commands, size_t count, uint32_t repeats,
                            double *seconds, wgf_callback on_done, void *user);

#endif
