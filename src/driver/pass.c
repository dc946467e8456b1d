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

static WGPUCommandEncoder encode_pass(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                                      const WGPUPassTimestampWrites *timestamps) {
    const wgf_library *webgpu = &driver->webgpu;
    WGPUCommandEncoder encoder = webgpu->DeviceCreateCommandEncoder(driver->device, NULL);
    WGPUComputePassEncoder pass =
        webgpu->CommandEncoderBeginComputePass(encoder, &(WGPUComputePassDescriptor){.timestampWrites = timestamps});
    for (uint32_t i = 0; i < repeats; i++)
        wgf_driver_encode(driver, pass, commands, count);
    webgpu->ComputePassEncoderEnd(pass);
    webgpu->ComputePassEncoderRelease(pass);
    driver->stats.passes++;
    return encoder;
}

wgf_status wgf_driver_submit(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_error *error) {
    wgf_scope_begin(driver);
    return wgf_submit_encoder(driver, encode_pass(driver, commands, count, 1, NULL), error);
}

wgf_status wgf_driver_time(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                           wgf_event **event, wgf_error *error) {
    const wgf_library *webgpu = &driver->webgpu;
    const uint64_t bytes = 2 * sizeof(uint64_t);
    wgf_scope_begin(driver);
    WGPUQuerySet queries = webgpu->DeviceCreateQuerySet(
        driver->device, &(WGPUQuerySetDescriptor){.type = WGPUQueryType_Timestamp, .count = 2});
    WGPUBuffer resolved = webgpu->DeviceCreateBuffer(
        driver->device,
        &(WGPUBufferDescriptor){.usage = WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc, .size = bytes});
    WGPUPassTimestampWrites timestamps = {.querySet = queries, .endOfPassWriteIndex = 1};
    WGPUCommandEncoder encoder = encode_pass(driver, commands, count, repeats, &timestamps);
    webgpu->CommandEncoderResolveQuerySet(encoder, queries, 0, 2, resolved, 0);
    wgf_status status = wgf_submit_read(driver, encoder, resolved, 0, bytes, event, error);
    webgpu->BufferRelease(resolved);
    webgpu->QuerySetRelease(queries);
    return status;
}

double wgf_event_seconds(const wgf_event *event) {
    const wgf_driver *driver = event->driver;
    uint64_t ticks[2];
    memcpy(ticks, event->mapped, sizeof ticks);
    // wgpu-native leaves timestamps in the device's own unit.
    double tick_ns = driver->webgpu.QueueGetTimestampPeriod ? driver->webgpu.QueueGetTimestampPeriod(driver->queue) : 1;
    return ticks[1] > ticks[0] ? (double)(ticks[1] - ticks[0]) * tick_ns * 1e-9 : 0;
}
