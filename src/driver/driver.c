// The life of a driver.
#include "driver/internal.h"
#include "driver/system.h"

#include <stdlib.h>

wgf_status wgf_driver_create(wgf_driver **driver, wgf_error *error) {
    wgf_driver *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    made->references = 1;
    made->background = wgf_event_create(made);
    if (!made->background) {
        free(made);
        return wgf_fail_memory(error);
    }
    *driver = made;
    return WGF_OK;
}

void wgf_driver_unreference(wgf_driver *driver) {
    if (--driver->references == 0) free(driver);
}

void wgf_driver_lose(wgf_driver *driver, const char *message) {
    if (driver->state.status != WGF_OK) return;
    wgf_error_set(&driver->state, WGF_DEVICE_LOST, "the device was lost%s%s", *message ? ": " : "", message);
}

static wgf_status adopt(wgf_driver *driver, const wgf_adopt_options *options, wgf_error *error) {
    WGF_TRY(wgf_library_adopt(&driver->webgpu, options, error));
    driver->adopted = true;
    driver->instance = options->instance;
    driver->device = options->device;
    driver->webgpu.InstanceAddRef(driver->instance);
    driver->webgpu.DeviceAddRef(driver->device);
    driver->info.adapter_count = 1;
    return wgf_driver_learn_device(driver, options->adapter, !options->unchecked, error);
}

wgf_status wgf_driver_adopt(const wgf_adopt_options *options, wgf_driver **driver, wgf_error *error) {
    wgf_driver *made = NULL;
    WGF_TRY(wgf_driver_create(&made, error));
    wgf_status status = adopt(made, options, error);
    if (status == WGF_OK) {
        *driver = made;
    } else {
        wgf_driver_release(made);
    }
    return status;
}

void wgf_driver_release(wgf_driver *driver) {
    if (!driver) return;
    const wgf_library *webgpu = &driver->webgpu;
    wgf_driver_lose(driver, "its context was released");
    while (driver->deferred)
        wgf_compile_deferred(driver);
    for (size_t i = 0; i < WGF_IDLE_STAGING; i++)
        wgf_driver_release_buffer(driver, (wgf_buffer *)driver->idle_staging[i]);
    if (driver->queue) webgpu->QueueRelease(driver->queue);
    if (driver->device) webgpu->DeviceRelease(driver->device);
    // With its request released, a device that is still on its way is dropped as it arrives. Dawn frees a device only
    // once its loss has been delivered, which takes a second round.
    wgf_opening_free(driver);
    for (int round = 0; round < 2 && driver->instance && !driver->adopted; round++)
        webgpu->InstanceProcessEvents(driver->instance);
    if (driver->instance) webgpu->InstanceRelease(driver->instance);
    wgf_event_release(driver->background);
    wgf_driver_unreference(driver);
}

wgf_status wgf_driver_status(const wgf_driver *driver, wgf_error *error) {
    if (driver->state.status != WGF_OK) *error = driver->state;
    return driver->state.status;
}

const wgf_device_info *wgf_driver_info(const wgf_driver *driver) {
    return driver->info.caps ? &driver->info : NULL;
}

const wgf_adapter *wgf_driver_adapter(const wgf_driver *driver, uint32_t number) {
    return driver->info.caps && number < driver->info.adapter_count ? &driver->adapters[number] : NULL;
}

const wgf_stats *wgf_driver_stats(const wgf_driver *driver) {
    return &driver->stats;
}

// The callback for the loss of an adopted device is its owner's. Dawn lets anyone look at its future, though; and
// wgpu-native fails any call on a lost device, so make a cheap one before one that would abort.
static void notice_loss(wgf_driver *driver) {
    const wgf_library *webgpu = &driver->webgpu;
    if (webgpu->is_wgpu) {
        wgf_scope_begin(driver);
        webgpu->BindGroupLayoutRelease(
            webgpu->DeviceCreateBindGroupLayout(driver->device, &(WGPUBindGroupLayoutDescriptor){0}));
        wgf_scope_end(driver->background);
        return;
    }
    WGPUFutureWaitInfo lost = {.future = webgpu->DeviceGetLostFuture(driver->device)};
    webgpu->InstanceWaitAny(driver->instance, 1, &lost, 0);
    if (lost.completed) wgf_driver_lose(driver, "");
}

bool wgf_driver_poll(wgf_driver *driver) {
    if (driver->adopted && driver->state.status == WGF_OK) notice_loss(driver);
    if (driver->deferred) wgf_compile_deferred(driver);
    if (driver->state.status != WGF_OK && driver->state.status != WGF_PENDING) return false;
    driver->webgpu.InstanceProcessEvents(driver->instance);
    if (driver->opening) wgf_opening_advance(driver);
    return driver->state.status == WGF_PENDING || (driver->state.status == WGF_OK && driver->background->owed > 0);
}

wgf_status wgf_driver_late_failure(wgf_driver *driver, wgf_error *error) {
    wgf_status status = driver->background->error.status;
    if (status != WGF_OK) *error = driver->background->error;
    driver->background->error.status = WGF_OK;
    return status;
}

void wgf_driver_pause(uint32_t idle_polls) {
    // The shortest sleep takes about 60 us, which is more than many lists do.
    wgf_system_sleep(idle_polls < 500 ? 0 : idle_polls < 2000 ? 20 : 500);
}
