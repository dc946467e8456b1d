// Buffers, and moving their bytes to and from the host.
#include "base/array.h"
#include "base/sizes.h"
#include "driver/internal.h"

#include <inttypes.h>

// Staging buffers up to this size are kept for later reads, so that a steady loop allocates nothing.
enum { MAX_IDLE_STAGING_BYTES = 16 << 20 };

static const struct {
    uint32_t use;
    const WGPUBufferUsage *usage;
} usages[] = {
    {WGF_USE_STORAGE, &WGPUBufferUsage_Storage},
    {WGF_USE_READ, &WGPUBufferUsage_CopySrc},
    {WGF_USE_WRITE, &WGPUBufferUsage_CopyDst},
    {WGF_USE_UNIFORM, &WGPUBufferUsage_Uniform},
};

static wgf_status create(wgf_driver *driver, uint64_t bytes, WGPUBufferUsage usage, WGPUBuffer *buffer,
                         wgf_error *error) {
    wgf_scope_begin(driver);
    WGPUBuffer made =
        driver->webgpu.DeviceCreateBuffer(driver->device, &(WGPUBufferDescriptor){.usage = usage, .size = bytes});
    wgf_status status = wgf_scope_end_now(driver, error);
    if (status == WGF_OK && !made) status = wgf_fail(error, WGF_OUT_OF_MEMORY, "the device is out of memory");
    if (status != WGF_OK) {
        if (made) driver->webgpu.BufferRelease(made);
        return wgf_fail(error, status, "no buffer of %" PRIu64 " bytes: %s", bytes, error->message);
    }
    driver->stats.buffers++;
    driver->stats.buffers_made++;
    driver->stats.buffer_bytes += bytes;
    *buffer = made;
    return WGF_OK;
}

wgf_status wgf_driver_create_buffer(wgf_driver *driver, uint64_t bytes, uint32_t uses, wgf_buffer **buffer,
                                    wgf_error *error) {
    WGPUBufferUsage usage = WGPUBufferUsage_None;
    for (size_t i = 0; i < WGF_COUNT(usages); i++)
        usage |= uses & usages[i].use ? *usages[i].usage : 0;
    WGPUBuffer made = NULL;
    WGF_TRY(create(driver, bytes, usage, &made, error));
    *buffer = (wgf_buffer *)made;
    return WGF_OK;
}

void wgf_driver_release_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    if (!buffer) return;
    driver->stats.buffers--;
    driver->stats.buffer_bytes -= wgf_driver_buffer_bytes(driver, buffer);
    wgf_driver_drop_buffer(driver, buffer);
}

void wgf_driver_hold_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    driver->webgpu.BufferAddRef((WGPUBuffer)buffer);
}

void wgf_driver_drop_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    driver->webgpu.BufferRelease((WGPUBuffer)buffer);
}

uint64_t wgf_driver_buffer_bytes(wgf_driver *driver, wgf_buffer *buffer) {
    return driver->webgpu.BufferGetSize((WGPUBuffer)buffer);
}

uint32_t wgf_driver_buffer_uses(wgf_driver *driver, wgf_buffer *buffer) {
    WGPUBufferUsage usage = driver->webgpu.BufferGetUsage((WGPUBuffer)buffer);
    uint32_t uses = 0;
    for (size_t i = 0; i < WGF_COUNT(usages); i++)
        uses |= usage & *usages[i].usage ? usages[i].use : 0;
    return uses;
}

wgf_status wgf_driver_write(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, const void *data, uint64_t bytes,
                            wgf_error *error) {
    wgf_scope_begin(driver);
    driver->webgpu.QueueWriteBuffer(driver->queue, (WGPUBuffer)buffer, offset, data, bytes);
    return wgf_scope_end_now(driver, error);
}

// ---- Reading

static wgf_status take_staging(wgf_driver *driver, uint64_t bytes, WGPUBuffer *staging, wgf_error *error) {
    for (WGPUBuffer *idle = driver->idle_staging; idle < driver->idle_staging + WGF_IDLE_STAGING; idle++) {
        if (!*idle || driver->webgpu.BufferGetSize(*idle) < bytes) continue;
        *staging = *idle;
        *idle = NULL;
        return WGF_OK;
    }
    uint64_t size = bytes <= MAX_IDLE_STAGING_BYTES ? wgf_ceil_pow2(bytes) : bytes;
    return create(driver, size, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, staging, error);
}

void wgf_event_free_staging(wgf_event *event) {
    wgf_driver *driver = event->driver;
    WGPUBuffer spare = event->staging;
    if (event->mapped && driver->state.status == WGF_OK && event->staging_bytes <= MAX_IDLE_STAGING_BYTES) {
        driver->webgpu.BufferUnmap(spare);
        // Keep the largest, since each serves every smaller read.
        for (WGPUBuffer *idle = driver->idle_staging; spare && idle < driver->idle_staging + WGF_IDLE_STAGING; idle++) {
            if (*idle && driver->webgpu.BufferGetSize(*idle) >= driver->webgpu.BufferGetSize(spare)) continue;
            WGPUBuffer displaced = *idle;
            *idle = spare;
            spare = displaced;
        }
    }
    wgf_driver_release_buffer(driver, (wgf_buffer *)spare);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *user, void *unused) {
    (void)unused;
    wgf_event *event = user;
    if (status == WGPUMapAsyncStatus_Success && event->driver->state.status == WGF_OK) {
        event->mapped = event->driver->webgpu.BufferGetConstMappedRange(event->staging, 0, event->staging_bytes);
    }
    // Nobody else can reach the staging buffer, so only the loss of the device aborts its mapping.
    wgf_status failure = status == WGPUMapAsyncStatus_Aborted ? WGF_DEVICE_LOST : WGF_FAILED;
    if (!event->mapped) wgf_event_fail(event, failure, "a buffer could not be read", message);
    wgf_event_settle(event);
}

wgf_status wgf_submit_read(wgf_driver *driver, WGPUCommandEncoder encoder, WGPUBuffer from, uint64_t offset,
                           uint64_t bytes, wgf_event **event, wgf_error *error) {
    const wgf_library *webgpu = &driver->webgpu;
    wgf_event *read = wgf_event_create(driver);
    wgf_status status = read ? take_staging(driver, bytes, &read->staging, error) : wgf_fail_memory(error);
    if (status == WGF_OK) {
        webgpu->CommandEncoderCopyBufferToBuffer(encoder, from, offset, read->staging, 0, bytes);
        status = wgf_submit_encoder(driver, encoder, error);
    } else {
        webgpu->CommandEncoderRelease(encoder);
        wgf_scope_end(driver->background);
    }
    if (status != WGF_OK) {
        wgf_event_release(read);
        return status;
    }
    read->staging_bytes = bytes;
    read->owed++;
    wgf_scope_begin(driver);
    webgpu->BufferMapAsync(read->staging, WGPUMapMode_Read, 0, bytes,
                           (WGPUBufferMapCallbackInfo){
                               .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_mapped, .userdata1 = read});
    wgf_scope_end(read);
    *event = read;
    return WGF_OK;
}

wgf_status wgf_driver_read(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, uint64_t bytes, wgf_event **event,
                           wgf_error *error) {
    wgf_scope_begin(driver);
    WGPUCommandEncoder encoder = driver->webgpu.DeviceCreateCommandEncoder(driver->device, NULL);
    return wgf_submit_read(driver, encoder, (WGPUBuffer)buffer, offset, bytes, event, error);
}

const void *wgf_event_bytes(const wgf_event *event) {
    return event->mapped;
}
