// What the files of the runtime share.
#ifndef WGF_RUNTIME_CONTEXT_H
#define WGF_RUNTIME_CONTEXT_H

#include "driver/driver.h"
#include "planner/lower.h"
#include "planner/rows.h"
#include "runtime/pipelines.h"
#include "runtime/trace.h"

// A call that goes on in the background, and the callback that ends it.
typedef struct wgf_task {
    struct wgf_task *next;
    // Gives WGF_PENDING, or does what is left to do and says how the call ended.
    wgf_status (*advance)(struct wgf_task *task, wgf_error *error);
    void *subject;    // what `advance` works on
    wgf_event *event; // released with the task; may be NULL
    bool is_fresh;    // a callback of the latest poll started it
    uint64_t skip, bytes;
    bool compiles; // a trace tells waiting for it from waiting for the GPU
    wgf_callback callback;
    void *user;
} wgf_task;

// What wgf_context_force was given for one operator.
typedef struct wgf_forcing {
    wgf_text variant, knobs;
} wgf_forcing;

// A buffer that wgf_buffer_create made, and the size that it was asked for.
typedef struct wgf_own_buffer {
    wgf_buffer *buffer;
    uint64_t bytes;
} wgf_own_buffer;

typedef struct wgf_tuning {
    wgf_text text; // all that was added
    bool without_built_in;
    wgf_rows rows; // for this device, from both
    bool is_read;  // `rows` is up to date
} wgf_tuning;

struct wgf_context {
    size_t references; // its user's, and one for each plan, list and buffer
    bool released, adopted;
    wgf_own_buffer *buffers; // in order of address
    size_t buffer_count, buffer_capacity;

    wgf_driver *driver; // NULL if opening failed at once
    wgf_error error;    // what wgf_context_error tells
    wgf_error late;     // the first failure in the background that wgf_poll has yet to return
    wgf_task *tasks;    // oldest first
    bool polling;
    jinja_environment *templates;
    wgf_pipelines pipelines;
    wgf_forcing *forcings;     // in the order of wgf_ops
    uint64_t submission_limit; // for new lists
    wgf_tuning tuning;
    wgf_tracer tracer;
};

struct wgf_plan {
    wgf_context *context;
    wgf_problem problem;
    wgf_choice choice;
    wgf_text explanation;
};

void wgf_context_unreference(wgf_context *context);

// WGF_OK if the context has a device that can be used.
wgf_status wgf_context_check(wgf_context *context);

// For a context that is ready.
const wgf_rows *wgf_context_rows(wgf_context *context);
void wgf_tuning_free(wgf_tuning *tuning);

// Queues a copy of `task`. On failure, releases its event.
wgf_status wgf_context_start(wgf_context *context, wgf_task task);

// Ends the tasks that work on `subject` with WGF_CANCELLED.
void wgf_context_cancel(wgf_context *context, const void *subject);

// Checks that a view's buffer has `use`, and that `bytes` fit in the view. `owner` and `name` open the sentence.
wgf_status wgf_view_check(wgf_context *context, wgf_view view, uint64_t bytes, uint32_t use, const char *owner,
                          const char *name);

#define wgf_refuse_null(context, function, argument)                                                                   \
    wgf_fail(&(context)->error, WGF_INVALID, "%s: %s is NULL", function, argument)

#endif
