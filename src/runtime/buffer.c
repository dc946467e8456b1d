// The public functions on buffers.
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

wgf_status wgf_buffer_create(wgf_context *context, uint64_t size, wgf_buffer **buffer) {
    if (buffer) *buffer = NULL;
    WGF_TRY(wgf_context_check(context));
    if (!buffer) return wgf_refuse_null(context, "wgf_buffer_create", "buffer");
    uint64_t limit = wgf_round_down(wgf_driver_info(context->driver)->caps->max_buffer_bytes, 4);
    if (size > limit) {
        return wgf_fail(&context->error, WGF_UNSUPPORTED,
                        "wgf_buffer_create: size is %" PRIu64 ", beyond this device's maxBufferSize of %" PRIu64, size,
                        limit);
    }
    return wgf_driver_create_buffer(context->driver, wgf_round_up(size, 4),
                                    WGF_USE_STORAGE | WGF_USE_READ | WGF_USE_WRITE, buffer, &context->error);
}

void wgf_buffer_release(wgf_context *context, wgf_buffer *buffer) {
    if (context && context->driver) wgf_driver_release_buffer(context->driver, buffer);
}

wgf_status wgf_view_check(wgf_context *context, wgf_view view, uint64_t bytes, uint32_t use, const char *owner,
                          const char *name) {
    static const char *const usage_names[] = {
        [WGF_USE_STORAGE] = "Storage", [WGF_USE_READ] = "CopySrc", [WGF_USE_WRITE] = "CopyDst"};
    wgf_error *error = &context->error;
    if (!view.buffer) return wgf_fail(error, WGF_INVALID, "%s: %s has no buffer", owner, name);
    if (!(wgf_driver_buffer_uses(context->driver, view.buffer) & use)) {
        return wgf_fail(error, WGF_INVALID, "%s: the buffer of %s lacks the usage %s", owner, name, usage_names[use]);
    }
    uint64_t buffer_bytes = wgf_driver_buffer_bytes(context->driver, view.buffer);
    if (wgf_add_sat(view.offset, view.size) > buffer_bytes) {
        return wgf_fail(error, WGF_INVALID,
                        "%s: %s has offset %" PRIu64 " and size %" PRIu64 ", but its buffer has %" PRIu64 " bytes",
                        owner, name, view.offset, view.size, buffer_bytes);
    }
    uint64_t room = view.size ? view.size : buffer_bytes - view.offset;
    if (bytes > room) {
        return wgf_fail(error, WGF_INVALID, "%s: %s needs %" PRIu64 " bytes, but its view has %" PRIu64, owner, name,
                        bytes, room);
    }
    if (wgf_round_up(view.offset + bytes, 4) > buffer_bytes) {
        return wgf_fail(error, WGF_INVALID,
                        "%s: the buffer of %s has %" PRIu64 " bytes, but WebGPU reaches only whole words of 4", owner,
                        name, buffer_bytes);
    }
    return WGF_OK;
}

wgf_status wgf_write(wgf_context *context, wgf_view to, const void *data, uint64_t size) {
    WGF_TRY(wgf_context_check(context));
    if (size == 0) return WGF_OK;
    if (!data) return wgf_refuse_null(context, "wgf_write", "data");
    WGF_TRY(wgf_view_check(context, to, size, WGF_USE_WRITE, "wgf_write", "the destination"));
    uint64_t whole = wgf_round_down(size, 4);
    bool ends_buffer = to.offset + whole + 4 == wgf_driver_buffer_bytes(context->driver, to.buffer);
    if (to.offset % 4 != 0 || (whole != size && !ends_buffer)) {
        return wgf_fail(&context->error, WGF_INVALID,
                        "wgf_write: offset is %" PRIu64 " and size %" PRIu64
                        ", but WebGPU writes whole words of 4 bytes",
                        to.offset, size);
    }
    if (whole > 0) WGF_TRY(wgf_driver_write(context->driver, to.buffer, to.offset, data, whole, &context->error));
    if (whole == size) return WGF_OK;
    char last[4] = {0};
    memcpy(last, (const char *)data + whole, size - whole);
    return wgf_driver_write(context->driver, to.buffer, to.offset + whole, last, sizeof last, &context->error);
}

static wgf_status advance_read(wgf_task *task, wgf_error *error) {
    if (!task->event) return WGF_OK;
    WGF_TRY(wgf_event_status(task->event, error));
    memcpy(task->subject, (const char *)wgf_event_bytes(task->event) + task->skip, task->bytes);
    return WGF_OK;
}

wgf_status wgf_read(wgf_context *context, wgf_view from, void *data, uint64_t size, wgf_callback on_done, void *user) {
    WGF_TRY(wgf_context_check(context));
    wgf_task task = {.advance = advance_read, .subject = data, .callback = on_done, .user = user};
    if (size > 0) {
        if (!data) return wgf_refuse_null(context, "wgf_read", "data");
        WGF_TRY(wgf_view_check(context, from, size, WGF_USE_READ, "wgf_read", "the source"));
        task.skip = from.offset % 4;
        task.bytes = size;
        WGF_TRY(wgf_driver_read(context->driver, from.buffer, from.offset - task.skip,
                                wgf_round_up(task.skip + size, 4), &task.event, &context->error));
    }
    return wgf_context_start(context, task);
}
