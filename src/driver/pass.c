// Encoding, submitting and timing compute passes.
#include "driver/internal.h"

#include <string.h>

void wgf_driver_encode(wgf_driver *driver, WGPUComputePassEncoder pass, const wgf_command *commands, size_t count) {
    const wgf_library *webgpu = &driver->webgpu;
    for (size_t i = 0; i < count; i++) {
        const wgf_command *command = &commands[i];
        if (i == 0 || command->pipeline != commands[i - 1].pipeline) {
            webgpu->ComputePassEncoderSetPipeline(pass, command->pipeline->pipeline);
        }
        webgpu->ComputePassEncoderSetBindGroup(pass, 0, (WGPUBindGroup)command->group, 0, NULL);
        webgpu->ComputePassEncoderDispatchWorkgroups(pass, command->grid[0], command->grid[1], 1);
    }
    driver->stats.dispatches += count;
}

static void on_work_done(WGPUQueueWorkDoneStatus status, WGPUStringView message, void *user, void *unused) {
    (void)unused;
    if (status == WGPUQueueWorkDoneStatus_Error) wgf_event_fail(user, WGF_FAILED, "submitted work failed", message);
    wgf_event_settle(user);
}

wgf_status wgf_submit_encoder(wgf_driver *driver, WGPUCommandEncoder encoder, wgf_error *error) {
    const wgf_library *webgpu = &driver->webgpu;
    WGPUCommandBuffer commands = webgpu->CommandEncoderFinish(encoder, NULL);
    // Look before submitting: wgpu-native aborts on an invalid command buffer.
    wgf_status status = wgf_scope_end_now(driver, error);
    if (status == WGF_OK) {
        wgf_scope_begin(driver);
        webgpu->QueueSubmit(driver->queue, 1, &commands);
        driver->background->owed++;
        webgpu->QueueOnSubmittedWorkDone(driver->queue,
                                         (WGPUQueueWorkDoneCallbackInfo){.mode = WGPUCallbackMode_AllowProcessEvents,
                                                                         .callback = on_work_done,
                                                                         .userdata1 = driver->background});
        status = wgf_scope_end_now(driver, error);
    }
    webgpu->CommandBufferRelease(commands);
    webgpu->CommandEncoderRelease(encoder);
    return status;
}

static void encode_pass(wgf_driver *driver, WGPUCommandEncoder encoder, const wgf_command *commands, size_t count,
                        uint32_t repeats, const WGPUPassTimestampWrites *timestamps) {
    const wgf_library *webgpu = &driver->webgpu;
    WGPUComputePassEncoder pass =
        webgpu->CommandEncoderBeginComputePass(encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (uint32_t i = 0; i < repeats; i++)
        wgf_driver_encode(driver, pass, commands, count);
    webgpu->ComputePassEncoderEnd(pass);
    webgpu->ComputePassEncoderRelease(pass);
    driver->stats.passes++;
}

wgf_status wgf_driver_submit(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_error *error) {
    wgf_scope_begin(driver);
    WGPUCommandEncoder encoder = driver->webgpu.DeviceCreateCommandEncoder(driver->device, NULL);
    encode_pass(driver, encoder, commands, count, 1, NULL);
    return wgf_submit_encoder(driver, encoder, error);
}

// Submits `passes` passes, each of the next `count` commands `repeats` times, and reads two timestamps for each.
static wgf_status submit_timed(wgf_driver *driver, uint32_t passes, const wgf_command *commands, size_t count,
                               uint32_t repeats, wgf_event **event, wgf_error *error) {
    const wgf_library *webgpu = &driver->webgpu;
    const uint32_t stamps = 2 * passes;
    const uint64_t bytes = stamps * sizeof(uint64_t);
    wgf_scope_begin(driver);
    WGPUQuerySet queries = webgpu->DeviceCreateQuerySet(
        driver->device, &(WGPUQuerySetDescriptor){.type = WGPUQueryType_Timestamp, .count = stamps});
    WGPUBuffer resolved = webgpu->DeviceCreateBuffer(
        driver->device,
        &(WGPUBufferDescriptor){.usage = WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc, .size = bytes});
    WGPUCommandEncoder encoder = webgpu->DeviceCreateCommandEncoder(driver->device, NULL);
    for (uint32_t i = 0; i < passes; i++) {
        WGPUPassTimestampWrites timestamps = {
            .querySet = queries, .beginningOfPassWriteIndex = 2 * i, .endOfPassWriteIndex = 2 * i + 1};
        encode_pass(driver, encoder, count ? commands + i * count : NULL, count, repeats, &timestamps);
    }
    webgpu->CommandEncoderResolveQuerySet(encoder, queries, 0, stamps, resolved, 0);
    wgf_status status = wgf_submit_read(driver, encoder, resolved, 0, bytes, event, error);
    webgpu->BufferRelease(resolved);
    webgpu->QuerySetRelease(queries);
    return status;
}

wgf_status wgf_driver_time(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                           wgf_event **event, wgf_error *error) {
    return submit_timed(driver, 1, commands, count, repeats, event, error);
}

wgf_status wgf_driver_submit_stamped(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_event **event,
                                     wgf_error *error) {
    return submit_timed(driver, (uint32_t)count, commands, 1, 1, event, error);
}

double wgf_driver_tick_seconds(const wgf_driver *driver) {
    if (!(driver->caps.features & WGF_FEATURE_TIMESTAMPS)) return 0;
    // wgpu-native leaves timestamps in the device's own unit.
    return 1e-9 * (driver->webgpu.QueueGetTimestampPeriod ? driver->webgpu.QueueGetTimestampPeriod(driver->queue) : 1);
}

double wgf_event_seconds(const wgf_event *event) {
    uint64_t ticks[2];
    memcpy(ticks, event->mapped, sizeof ticks);
    return ticks[1] > ticks[0] ? (double)(ticks[1] - ticks[0]) * wgf_driver_tick_seconds(event->driver) : 0;
}
