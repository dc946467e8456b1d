// The public functions on buffers.
#include "base/array.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <string.h>

// Where `buffer` is among the context's own, or would be.
static size_t position_of(const wgf_context *context, const wgf_buffer *buffer) {
    size_t first = 0;
    for (size_t end = context->buffer_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if ((uintptr_t)context->buffers[middle].buffer < (uintptr_t)buffer) {
            first = middle + 1;
        } else {
            end = middle;
        }
    }
    return first;
}

static wgf_own_buffer *find_own(const wgf_context *context, const wgf_buffer *buffer) {
    size_t at = position_of(context, buffer);
    return at < context->buffer_count && context->buffers[at].buffer == buffer ? &context->buffers[at] : NULL;
}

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
    if (!WGF_RESERVE(context->buffers, context->buffer_capacity, context->buffer_count + 1)) {
        return wgf_fail_memory(&context->error);
    }
    const uint32_t uses = WGF_USE_STORAGE | WGF_USE_READ | WGF_USE_WRITE;
    WGF_TRY(
        WGF_TRACED(context, "allocate",
                   wgf_driver_create_buffer(context->driver, wgf_round_up(size, 4), uses, buffer, &context->error)));
    size_t at = position_of(context, *buffer);
    memmove(context->buffers + at + 1, context->buffers + at, (context->buffer_count++ - at) * sizeof(wgf_own_buffer));
    context->buffers[at] = (wgf_own_buffer){*buffer, size};
    context->references++;
    return WGF_OK;
}

void wgf_buffer_release(wgf_context *context, wgf_buffer *buffer) {
    wgf_own_buffer *own = context && buffer ? find_own(context, buffer) : NULL;
    if (!own) return;
    memmove(own, own + 1, (size_t)(context->buffers + --context->buffer_count - own) * sizeof *own);
    wgf_driver_release_buffer(context->driver, buffer);
    wgf_context_unreference(context);
}

wgf_status wgf_view_check(wgf_context *context, wgf_view view, uint64_t bytes, uint32_t use, const char *owner,
                          const char *name) {
    static const char *const usage_names[] = {
        [WGF_USE_STORAGE] = "Storage", [WGF_USE_READ] = "CopySrc", [WGF_USE_WRITE] = "CopyDst"};
    wgf_error *error = &context->error;
    if (!view.buffer) return wgf_fail(error, WGF_INVALID, "%s: %s has no buffer", owner, name);
    // wgpu-native would take another device's buffer for one of this device's that has the same number.
    if (!context->adopted && !find_own(context, view.buffer)) {
        return wgf_fail(error, WGF_INVALID, "%s: the buffer of %s was released, or is another context's", owner, name);
    }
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

static wgf_status write_words(wgf_context *context, wgf_buffer *buffer, uint64_t offset, const void *data,
                              uint64_t size) {
    return WGF_TRACED(context, "write", wgf_driver_write(context->driver, buffer, offset, data, size, &context->error));
}

wgf_status wgf_write(wgf_context *context, wgf_view to, const void *data, uint64_t size) {
    WGF_TRY(wgf_context_check(context));
    if (size == 0) return WGF_OK;
    if (!data) return wgf_refuse_null(context, "wgf_write", "data");
    WGF_TRY(wgf_view_check(context, to, size, WGF_USE_WRITE, "wgf_write", "the destination"));
    uint64_t whole = wgf_round_down(size, 4);
    const wgf_own_buffer *own = find_own(context, to.buffer);
    bool ends_buffer = own && to.offset + size >= own->bytes;
    if (to.offset % 4 != 0 || (whole != size && !ends_buffer)) {
        return wgf_fail(&context->error, WGF_INVALID,
                        "wgf_write: offset is %" PRIu64 " and size %" PRIu64
                        ", but WebGPU writes whole words of 4 bytes",
                        to.offset, size);
    }
    if (whole > 0) WGF_TRY(write_words(context, to.buffer, to.offset, data, whole));
    if (whole == size) return WGF_OK;
    char last[4] = {0};
    memcpy(last, (const char *)data + whole, size - whole);
    return write_words(context, to.buffer, to.offset + whole, last, sizeof last);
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
        WGF_TRY(WGF_TRACED(context, "read",
                           wgf_driver_read(context->driver, from.buffer, from.offset - task.skip,
                                           wgf_round_up(task.skip + size, 4), &task.event, &context->error)));
    }
    return wgf_context_start(context, task);
}
