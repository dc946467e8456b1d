// Opening a device: load a runtime, list its adapters, pick one, and ask it for a device. If a runtime is absent or
// has no adapter, the next is tried.
#include "base/array.h"
#include "base/text.h"
#include "driver/internal.h"
#include "driver/system.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wgf_opening {
    wgf_open_options options; // but for its strings, which are the next two
    wgf_text runtime, device;
    const char *const *next_runtime; // ended by NULL
    const char *only_runtime[2];
    wgf_text refusals; // what was wrong with each runtime tried

    wgf_event *request;
    WGPUAdapter adapters[WGF_MAX_ADAPTERS];
    bool asked_for_device;
};

static wgf_dawn_toggles dawn_toggles(bool checks) {
    // The first three give NVIDIA's GPUs f16 and subgroup matrices. The others turn off what a browser cannot.
    static const char *const enabled[] = {
        "allow_unsafe_apis",  "vulkan_enable_f16_on_nvidia", "use_vulkan_memory_model",
        "disable_robustness", "disable_workgroup_init",      "disable_polyfills_on_integer_div_and_mod",
    };
    static const char *const disabled[] = {"timestamp_quantization"};
    return (wgf_dawn_toggles){
        {NULL, (WGPUSType)WGF_DAWN_STYPE_TOGGLES}, checks ? 3 : WGF_COUNT(enabled), enabled, 1, disabled};
}

// ---- Adapters

// Keeps the list in order of kind, fastest first. `repeats` says that this adapter may be on it already.
static void add_adapter(wgf_driver *driver, WGPUAdapter handle, bool repeats) {
    wgf_adapter adapter = wgf_describe_adapter(&driver->webgpu, handle);
    uint32_t count = driver->info.adapter_count;
    bool wanted = adapter.backend[0] && count < WGF_MAX_ADAPTERS;
    for (uint32_t i = 0; repeats && i < count; i++)
        wanted &= memcmp(&driver->adapters[i], &adapter, sizeof adapter) != 0;
    if (!wanted) {
        driver->webgpu.AdapterRelease(handle);
        return;
    }
    uint32_t at = driver->info.adapter_count++;
    for (; at > 0 && driver->adapters[at - 1].kind > adapter.kind; at--) {
        driver->adapters[at] = driver->adapters[at - 1];
        driver->opening->adapters[at] = driver->opening->adapters[at - 1];
    }
    driver->adapters[at] = adapter;
    driver->opening->adapters[at] = handle;
}

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message, void *user,
                       void *unused) {
    (void)status, (void)message, (void)unused;
    wgf_event *request = user;
    if (adapter && request->released) request->driver->webgpu.AdapterRelease(adapter);
    if (adapter && !request->released) add_adapter(request->driver, adapter, true);
    wgf_event_settle(request);
}

// webgpu.h cannot list adapters, so ask for the best by each preference.
static void request_adapters(wgf_driver *driver, WGPUChainedStruct *toggles) {
    static const WGPUPowerPreference preferences[] = {WGPUPowerPreference_HighPerformance,
                                                      WGPUPowerPreference_LowPower};
    wgf_event *request = driver->opening->request;
    for (size_t i = 0; i < WGF_COUNT(preferences); i++) {
        WGPURequestAdapterOptions options = {
            .nextInChain = toggles, .featureLevel = WGPUFeatureLevel_Core, .powerPreference = preferences[i]};
        request->owed++;
        driver->webgpu.InstanceRequestAdapter(
            driver->instance, &options,
            (WGPURequestAdapterCallbackInfo){
                .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_adapter, .userdata1 = request});
    }
}

static wgf_status enumerate_adapters(wgf_driver *driver, wgf_error *error) {
    size_t count = driver->webgpu.InstanceEnumerateAdapters(driver->instance, NULL, NULL);
    WGPUAdapter *handles = calloc(count + 1, sizeof(WGPUAdapter));
    if (!handles) return wgf_fail_memory(error);
    count = driver->webgpu.InstanceEnumerateAdapters(driver->instance, NULL, handles);
    for (size_t i = 0; i < count; i++)
        add_adapter(driver, handles[i], false);
    free(handles);
    return WGF_OK;
}

// Letter case does not count.
static bool contains(const char *name, const char *part) {
    size_t matched = 0;
    while (part[matched] && name[matched]) {
        if (tolower((unsigned char)name[matched]) == tolower((unsigned char)part[matched])) {
            matched++;
        } else {
            name++;
            matched = 0;
        }
    }
    return part[matched] == '\0';
}

static wgf_status pick_adapter(wgf_driver *driver, wgf_error *error) {
    const char *wanted = wgf_text_string(&driver->opening->device);
    bool is_number = *wanted && strspn(wanted, "0123456789") == strlen(wanted);
    uint32_t count = driver->info.adapter_count;
    // Digits that are no adapter's number may be part of a name, as "4090" is.
    uint32_t number = is_number && strtoul(wanted, NULL, 10) < count ? (uint32_t)strtoul(wanted, NULL, 10) : count;
    for (uint32_t i = 0; i < count && number == count && (!is_number || strlen(wanted) > 2); i++) {
        if (contains(driver->adapters[i].name, wanted)) number = i;
    }
    driver->info.adapter_number = number;
    if (number < count) return WGF_OK;
    wgf_error_set(error, WGF_INVALID, "no adapter matches \"%s\"; there %s", wanted, count > 1 ? "are" : "is");
    for (uint32_t i = 0; i < count; i++)
        wgf_error_set(error, WGF_INVALID, "%s%s %u: %s", error->message, i ? "," : "", i, driver->adapters[i].name);
    return WGF_INVALID;
}

// ---- The device

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void *user,
                      void *unused) {
    (void)unused;
    wgf_event *request = user;
    if (status != WGPURequestDeviceStatus_Success) {
        wgf_event_fail(request, WGF_FAILED, "the adapter gave no device", message);
    } else if (request->released) {
        request->driver->webgpu.DeviceRelease(device);
    } else {
        request->driver->device = device;
    }
    wgf_event_settle(request);
}

// Dawn calls this exactly once, if only to cancel it, and so holds a reference. wgpu-native calls it on a loss alone.
static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message, void *user,
                    void *unused) {
    (void)device, (void)reason, (void)unused;
    wgf_driver *driver = user;
    char text[sizeof driver->state.message];
    wgf_copy_string_view(text, sizeof text, message);
    wgf_driver_lose(driver, text);
    if (!driver->webgpu.is_wgpu) wgf_driver_unreference(driver);
}

// Without this handler wgpu-native aborts on an error that no scope catches.
static void on_uncaptured(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message, void *user,
                          void *unused) {
    (void)device, (void)type, (void)unused;
    wgf_driver *driver = user;
    if (driver->state.status == WGF_OK) wgf_event_fail(driver->background, WGF_FAILED, "WebGPU reported", message);
}

static void request_device(wgf_driver *driver) {
    struct wgf_opening *opening = driver->opening;
    const wgf_library *webgpu = &driver->webgpu;
    WGPUAdapter adapter = opening->adapters[driver->info.adapter_number];
    WGPUFeatureName features[WGF_MAX_FEATURES];
    WGPULimits limits = WGPU_LIMITS_INIT;
    if (!opening->options.default_limits) webgpu->AdapterGetLimits(adapter, &limits);
    if (opening->options.without & WGF_FEATURE_IMMEDIATES) limits.maxImmediateSize = 0;
    wgf_dawn_toggles toggles = dawn_toggles(opening->options.checks);
    wgf_dawn_cache cache = wgf_dawn_cache_for(&opening->options);
    if (cache.load.callback || cache.store.callback) toggles.chain.next = &cache.chain;
    WGPUDeviceDescriptor descriptor = {
        .nextInChain = webgpu->is_wgpu ? NULL : &toggles.chain,
        .requiredFeatureCount = wgf_list_features(webgpu, adapter, opening->options.without, features),
        .requiredFeatures = features,
        .requiredLimits = &limits,
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowProcessEvents,
                                   .callback = on_lost,
                                   .userdata1 = driver},
        .uncapturedErrorCallbackInfo = {.callback = on_uncaptured, .userdata1 = driver},
    };
    if (!webgpu->is_wgpu) driver->references++;
    opening->asked_for_device = true;
    opening->request->owed++;
    webgpu->AdapterRequestDevice(adapter, &descriptor,
                                 (WGPURequestDeviceCallbackInfo){.mode = WGPUCallbackMode_AllowProcessEvents,
                                                                 .callback = on_device,
                                                                 .userdata1 = opening->request});
}

// ---- The steps

static wgf_status start_runtime(wgf_driver *driver, const char *name, wgf_error *error) {
    wgf_library *webgpu = &driver->webgpu;
    WGF_TRY(wgf_library_load(webgpu, name, error));
    wgf_dawn_toggles toggles = dawn_toggles(driver->opening->options.checks);
    WGPUChainedStruct *chain = webgpu->is_wgpu ? NULL : &toggles.chain;
    driver->instance = webgpu->CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = chain});
    if (!driver->instance) return wgf_fail(error, WGF_FAILED, "%s made no instance", webgpu->path);
    if (webgpu->InstanceEnumerateAdapters) return enumerate_adapters(driver, error);
    request_adapters(driver, chain);
    return WGF_OK;
}

static wgf_status start_next_runtime(wgf_driver *driver, wgf_error *error) {
    struct wgf_opening *opening = driver->opening;
    while (*opening->next_runtime) {
        if (driver->instance) driver->webgpu.InstanceRelease(driver->instance);
        driver->instance = NULL;
        if (start_runtime(driver, *opening->next_runtime++, error) == WGF_OK) return WGF_OK;
        wgf_text_printf(&opening->refusals, "%s%s", opening->refusals.length ? "; " : "", error->message);
    }
    return wgf_fail(error, WGF_FAILED,
                    "no WebGPU device (%s): install Dawn or wgpu-native (`make setup` does, or name one in "
                    "WGFLASH_RUNTIME) and a GPU driver (on Linux, Vulkan's: libvulkan1 and your vendor's or "
                    "mesa-vulkan-drivers)",
                    wgf_text_string(&opening->refusals));
}

// Takes the step that follows a finished request. WGF_OK with no `opening` left means open.
static wgf_status advance(wgf_driver *driver, wgf_error *error) {
    struct wgf_opening *opening = driver->opening;
    if (driver->info.adapter_count == 0) {
        wgf_text_printf(&opening->refusals, "%s%s found no adapter", opening->refusals.length ? "; " : "",
                        driver->webgpu.is_wgpu ? "wgpu-native" : "Dawn");
        return start_next_runtime(driver, error);
    }
    if (!opening->asked_for_device) {
        WGF_TRY(pick_adapter(driver, error));
        request_device(driver);
        return WGF_OK;
    }
    if (!driver->device) return wgf_fail(error, WGF_FAILED, "%s", opening->request->error.message);
    driver->state.status = WGF_OK;
    WGPUAdapter adapter = opening->adapters[driver->info.adapter_number];
    WGF_TRY(wgf_driver_learn_device(driver, adapter, opening->options.checks, error));
    if (opening->options.without & WGF_FEATURE_IMMEDIATES) driver->caps.features &= ~(uint32_t)WGF_FEATURE_IMMEDIATES;
    uint64_t binding_limit = opening->options.binding_limit;
    if (binding_limit > 0 && binding_limit < driver->caps.max_binding_bytes)
        driver->caps.max_binding_bytes = binding_limit;
    wgf_opening_free(driver);
    return WGF_OK;
}

void wgf_opening_advance(wgf_driver *driver) {
    wgf_error error;
    if (driver->opening->request->owed == 0 && advance(driver, &error) != WGF_OK) driver->state = error;
}

void wgf_opening_free(wgf_driver *driver) {
    struct wgf_opening *opening = driver->opening;
    if (!opening) return;
    for (uint32_t i = 0; i < driver->info.adapter_count; i++)
        driver->webgpu.AdapterRelease(opening->adapters[i]);
    wgf_event_release(opening->request);
    wgf_text_free(&opening->runtime);
    wgf_text_free(&opening->device);
    wgf_text_free(&opening->refusals);
    free(opening);
    driver->opening = NULL;
}

static wgf_status start(wgf_driver *driver, const wgf_open_options *options, wgf_error *error) {
    static const char *const default_runtimes[] = {"dawn", "wgpu", NULL};
    struct wgf_opening *opening = driver->opening = calloc(1, sizeof *opening);
    if (!opening) return wgf_fail_memory(error);
    const char *runtime = options->runtime ? options->runtime : getenv("WGFLASH_RUNTIME");
    wgf_text_printf(&opening->runtime, "%s", runtime ? runtime : "");
    wgf_text_printf(&opening->device, "%s", options->device ? options->device : "");
    opening->options = *options;
    opening->only_runtime[0] = opening->runtime.data;
    opening->next_runtime = opening->runtime.length > 0 ? opening->only_runtime : default_runtimes;
    opening->request = wgf_event_create(driver);
    if (!opening->request || opening->runtime.failed || opening->device.failed) return wgf_fail_memory(error);
    wgf_error_set(&driver->state, WGF_PENDING, "the device is still being opened");
    WGF_TRY(wgf_offer_software_driver(error));
    return start_next_runtime(driver, error);
}

wgf_status wgf_driver_open(const wgf_open_options *options, wgf_driver **driver, wgf_error *error) {
    wgf_driver *made = NULL;
    WGF_TRY(wgf_driver_create(&made, error));
    wgf_status status = start(made, options, error);
    if (status == WGF_OK) {
        *driver = made;
    } else {
        wgf_driver_release(made);
    }
    return status;
}
