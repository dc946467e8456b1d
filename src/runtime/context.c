// Opening and releasing contexts, and what they tell.
#include "runtime/context.h"

#include "base/array.h"
#include "base/sized.h"
#include "ops/registry.h"

#include <stdlib.h>

const char *wgf_version(void) {
    return WGF_VERSION;
}

const char *wgf_status_name(wgf_status status) {
    static const char *const names[] = {"ok",          "pending", "invalid",  "unsupported", "out of memory",
                                        "device lost", "failed",  "cancelled"};
    return (size_t)status < WGF_COUNT(names) ? names[status] : "unknown";
}

static size_t op_count(void) {
    size_t count = 0;
    while (wgf_ops[count])
        count++;
    return count;
}

static wgf_status create(wgf_context **context) {
    if (!context) return WGF_INVALID;
    wgf_context *made = *context = calloc(1, sizeof *made);
    if (!made) return WGF_OUT_OF_MEMORY;
    made->references = 1;
    made->templates = jinja_environment_create(wgf_load_shader, NULL);
    made->forcings = calloc(op_count() + 1, sizeof *made->forcings);
    return made->templates && made->forcings ? WGF_OK : wgf_fail_memory(&made->error);
}

static wgf_status advance_opening(wgf_task *task, wgf_error *error) {
    return wgf_driver_status(task->subject, error);
}

wgf_status wgf_context_open(const wgf_open_options *options, wgf_callback on_ready, void *user, wgf_context **context) {
    WGF_TRY(create(context));
    wgf_context *made = *context;
    wgf_open_options known = {0};
    if (options) WGF_TRY(wgf_read_sized(&known, sizeof known, options, "wgf_open_options", &made->error));
    WGF_TRY(wgf_driver_open(&known, &made->driver, &made->error));
    return wgf_context_start(
        made, (wgf_task){.advance = advance_opening, .subject = made->driver, .callback = on_ready, .user = user});
}

wgf_status wgf_context_adopt(const wgf_adopt_options *options, wgf_context **context) {
    WGF_TRY(create(context));
    wgf_context *made = *context;
    wgf_adopt_options known;
    WGF_TRY(wgf_read_sized(&known, sizeof known, options, "wgf_adopt_options", &made->error));
    if (!known.instance) return wgf_refuse_null(made, "wgf_adopt_options", "instance");
    if (!known.device) return wgf_refuse_null(made, "wgf_adopt_options", "device");
    made->adopted = true;
    return wgf_driver_adopt(&known, &made->driver, &made->error);
}

wgf_status wgf_wanted_features(const wgf_adopt_options *options, uint32_t *features, size_t *count) {
    wgf_error error;
    wgf_adopt_options known;
    WGF_TRY(wgf_read_sized(&known, sizeof known, options, "wgf_adopt_options", &error));
    if (!known.adapter || !features || !count) return WGF_INVALID;
    return wgf_driver_wanted_features(&known, features, count, &error);
}

void wgf_context_release(wgf_context *context) {
    if (!context) return;
    context->released = true;
    while (context->tasks)
        wgf_context_cancel(context, context->tasks->subject);
    wgf_context_unreference(context);
}

void wgf_context_unreference(wgf_context *context) {
    if (--context->references > 0) return;
    wgf_pipelines_free(&context->pipelines);
    wgf_driver_release(context->driver);
    jinja_environment_release(context->templates);
    for (size_t i = 0; context->forcings && wgf_ops[i]; i++) {
        wgf_text_free(&context->forcings[i].variant);
        wgf_text_free(&context->forcings[i].knobs);
    }
    free(context->forcings);
    wgf_tuning_free(&context->tuning);
    free(context->buffers);
    free(context);
}

wgf_status wgf_context_check(wgf_context *context) {
    if (!context) return WGF_INVALID;
    if (context->released) return wgf_fail(&context->error, WGF_INVALID, "the context was released");
    // Without a driver, the sentence on why opening failed is still there.
    return context->driver ? wgf_driver_status(context->driver, &context->error) : context->error.status;
}

const char *wgf_context_error(const wgf_context *context) {
    return context ? context->error.message : "there is no context";
}

wgf_status wgf_context_set_error(wgf_context *context, wgf_status status, const char *message) {
    if (context && status != WGF_OK) wgf_error_set(&context->error, status, "%s", message ? message : "");
    return status;
}

const wgf_device_info *wgf_context_info(const wgf_context *context) {
    return context && context->driver ? wgf_driver_info(context->driver) : NULL;
}

const wgf_adapter *wgf_context_adapter(const wgf_context *context, uint32_t number) {
    return context && context->driver ? wgf_driver_adapter(context->driver, number) : NULL;
}

const wgf_stats *wgf_context_stats(const wgf_context *context) {
    static const wgf_stats none;
    return context && context->driver ? wgf_driver_stats(context->driver) : &none;
}
