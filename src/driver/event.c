// Events, and the error scopes that report to them.
#include "driver/internal.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

wgf_event *wgf_event_create(wgf_driver *driver) {
    wgf_event *event = calloc(1, sizeof *event);
    if (!event) return NULL;
    event->driver = driver;
    driver->references++;
    return event;
}

static void free_if_unused(wgf_event *event) {
    if (!event->released || event->owed > 0) return;
    wgf_event_free_staging(event);
    wgf_event_free_pipeline(event);
    wgf_driver_unreference(event->driver);
    free(event);
}

void wgf_event_release(wgf_event *event) {
    if (!event) return;
    event->released = true;
    free_if_unused(event);
}

void wgf_event_settle(wgf_event *event) {
    bool released = event->released; // if not, its owner may free it as soon as nothing is owed
    if (--event->owed == 0 && released) free_if_unused(event);
}

wgf_status wgf_event_status(const wgf_event *event, wgf_error *error) {
    WGF_TRY(wgf_driver_status(event->driver, error));
    if (event->owed > 0) return WGF_PENDING;
    if (event->error.status != WGF_OK) *error = event->error;
    return event->error.status;
}

static void put_on_one_line(char *text) {
    char *end = text;
    for (const char *c = text; *c; c++) {
        bool blank = isspace((unsigned char)*c);
        if (!blank || (end > text && end[-1] != ' ')) *end++ = (char)(blank ? ' ' : *c);
    }
    if (end > text && end[-1] == ' ') end--;
    *end = '\0';
}

void wgf_event_fail(wgf_event *event, wgf_status status, const char *what, WGPUStringView message) {
    char line[sizeof event->error.message];
    wgf_copy_string_view(line, sizeof line, message);
    put_on_one_line(line);
    // wgpu-native reports a loss as an error of whichever call meets it.
    if (status == WGF_DEVICE_LOST || strstr(line, "device is lost")) wgf_driver_lose(event->driver, line);
    if (event->error.status == WGF_OK) wgf_error_set(&event->error, status, "%s: %s", what, line);
}

static void on_scope(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message, void *user,
                     void *unused) {
    (void)unused;
    wgf_event *event = user;
    // wgpu-native files lack of memory for a buffer under validation.
    char text[256];
    wgf_copy_string_view(text, sizeof text, message);
    if (type == WGPUErrorType_OutOfMemory || strstr(text, "Not enough memory")) {
        wgf_event_fail(event, WGF_OUT_OF_MEMORY, "the device is out of memory", message);
    } else if (status == WGPUPopErrorScopeStatus_Success && type != WGPUErrorType_NoError) {
        wgf_event_fail(event, WGF_FAILED, "WebGPU reported", message);
    }
    wgf_event_settle(event);
}

// The last is ended first, so lack of memory is reported in preference to the errors that follow from it.
static const WGPUErrorFilter filters[] = {WGPUErrorFilter_Internal, WGPUErrorFilter_Validation,
                                          WGPUErrorFilter_OutOfMemory};
enum { FILTER_COUNT = sizeof filters / sizeof *filters };

// wgpu-native has no filter for internal errors, and aborts if asked for one.
static size_t first_filter(const wgf_driver *driver) {
    return driver->webgpu.is_wgpu ? 1 : 0;
}

void wgf_scope_begin(wgf_driver *driver) {
    for (size_t i = first_filter(driver); i < FILTER_COUNT; i++)
        driver->webgpu.DevicePushErrorScope(driver->device, filters[i]);
}

void wgf_scope_end(wgf_event *event) {
    const wgf_driver *driver = event->driver;
    WGPUPopErrorScopeCallbackInfo callback = {
        .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_scope, .userdata1 = event};
    for (size_t i = first_filter(driver); i < FILTER_COUNT; i++) {
        event->owed++;
        WGPUFutureWaitInfo popped = {.future = driver->webgpu.DevicePopErrorScope(driver->device, callback)};
        // wgpu-native has called back already. Dawn does so on a look at the future, which runs nobody else's callback.
        if (!driver->webgpu.is_wgpu) driver->webgpu.InstanceWaitAny(driver->instance, 1, &popped, 0);
    }
}

wgf_status wgf_scope_end_now(wgf_driver *driver, wgf_error *error) {
    wgf_scope_end(driver->background);
    wgf_status status = wgf_driver_late_failure(driver, error);
    WGF_TRY(wgf_driver_status(driver, error));
    return status;
}
