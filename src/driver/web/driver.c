// The driver of the WebAssembly build. JavaScript opens the device, so a context always adopts it.
#include "driver/probe.h"
#include "driver/web/imports.h"

#include <stdlib.h>

struct wgf_driver {
    wgf_caps caps;
    wgf_adapter adapter;
    wgf_device_info info;
    wgf_stats stats;
};

struct wgf_event {
    wgf_driver *driver;
    web_work *work;
    bool is_pipeline;
    uint64_t read[]; // the bytes that were read, or two timestamps
};

// ---- The device

static uint32_t count_of(const char *name) {
    return (uint32_t)web_number(name);
}

static void learn_adapter(wgf_adapter *adapter) {
    web_text("name", adapter->name, sizeof adapter->name);
    web_text("vendor", adapter->vendor, sizeof adapter->vendor);
    web_text("architecture", adapter->architecture, sizeof adapter->architecture);
    web_text("driver", adapter->driver, sizeof adapter->driver);
    web_text("backend", adapter->backend, sizeof adapter->backend);
    adapter->kind = count_of("isSoftware") ? WGF_ADAPTER_SOFTWARE : WGF_ADAPTER_UNKNOWN;
}

static void learn_caps(wgf_caps *caps, const wgf_adapter *adapter) {
    *caps = (wgf_caps){
        .max_buffer_bytes = (uint64_t)web_number("maxBufferSize"),
        .max_binding_bytes = (uint64_t)web_number("maxStorageBufferBindingSize"),
        .features = count_of("featureBits"),
        .kind = adapter->kind,
        .checks = count_of("checks"),
        .max_storage_buffers = count_of("maxStorageBuffersPerShaderStage"),
        .storage_alignment = count_of("minStorageBufferOffsetAlignment"),
        .uniform_alignment = count_of("minUniformBufferOffsetAlignment"),
        .max_workgroup_bytes = count_of("maxComputeWorkgroupStorageSize"),
        .max_workgroup_size = count_of("maxWorkgroupSize"),
        .max_workgroups_per_axis = count_of("maxComputeWorkgroupsPerDimension"),
    };
    wgf_set_subgroup_sizes(caps, count_of("subgroupMinSize"), count_of("subgroupMaxSize"), adapter->vendor_id);
    while (caps->fragment_count < WGF_MAX_FRAGMENTS &&
           web_fragment(caps->fragment_count, &caps->fragments[caps->fragment_count])) {
        caps->fragment_count++;
    }
}

wgf_status wgf_driver_adopt(const wgf_adopt_options *options, wgf_driver **driver, wgf_error *error) {
    (void)options;
    wgf_driver *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    learn_adapter(&made->adapter);
    learn_caps(&made->caps, &made->adapter);
    made->info = (wgf_device_info){.runtime = "javascript",
                                   .runtime_path = "",
                                   .caps = &made->caps,
                                   .adapter = &made->adapter,
                                   .adapter_count = 1};
    *driver = made;
    return WGF_OK;
}

wgf_status wgf_driver_open(const wgf_open_options *options, wgf_driver **driver, wgf_error *error) {
    (void)options, (void)driver;
    return wgf_fail(error, WGF_UNSUPPORTED, "in WebAssembly, JavaScript opens the device");
}

wgf_status wgf_driver_wanted_features(const wgf_adopt_options *options, uint32_t *features, size_t *count,
                                      wgf_error *error) {
    (void)options, (void)features;
    *count = 0;
    return wgf_fail(error, WGF_UNSUPPORTED, "in WebAssembly, JavaScript chooses the features");
}

void wgf_driver_release(wgf_driver *driver) {
    free(driver);
}

static wgf_status status_of(const web_work *work, wgf_error *error) {
    wgf_status status = web_status(work, error->message, sizeof error->message);
    if (status != WGF_OK && status != WGF_PENDING) error->status = status;
    return status;
}

wgf_status wgf_driver_status(const wgf_driver *driver, wgf_error *error) {
    (void)driver;
    return status_of(NULL, error);
}

const wgf_device_info *wgf_driver_info(const wgf_driver *driver) {
    return &driver->info;
}

const wgf_adapter *wgf_driver_adapter(const wgf_driver *driver, uint32_t number) {
    return number == 0 ? &driver->adapter : NULL;
}

const wgf_stats *wgf_driver_stats(const wgf_driver *driver) {
    return &driver->stats;
}

// Promises advance the events, and JavaScript polls when one has settled.
bool wgf_driver_poll(wgf_driver *driver) {
    (void)driver;
    return false;
}

// A late failure goes to the next read, or to the promise of the call that caused it.
wgf_status wgf_driver_late_failure(wgf_driver *driver, wgf_error *error) {
    (void)driver, (void)error;
    return WGF_OK;
}

// No promise settles while the module runs, so wgf_wait would never end.
void wgf_driver_pause(uint32_t idle_polls) {
    (void)idle_polls;
    abort();
}

// ---- Events

static wgf_status create_event(wgf_driver *driver, uint64_t bytes, wgf_event **event, wgf_error *error) {
    *event = bytes < SIZE_MAX - sizeof **event ? malloc(sizeof **event + (size_t)bytes) : NULL;
    if (!*event) return wgf_fail_memory(error);
    **event = (wgf_event){.driver = driver};
    return WGF_OK;
}

wgf_status wgf_event_status(const wgf_event *event, wgf_error *error) {
    return status_of(event->work, error);
}

void wgf_event_release(wgf_event *event) {
    if (!event) return;
    if (event->is_pipeline) event->driver->stats.pipelines--;
    web_drop(event->work);
    free(event);
}

const void *wgf_event_bytes(const wgf_event *event) {
    return event->read;
}

double wgf_event_seconds(const wgf_event *event) {
    return event->read[1] > event->read[0] ? (double)(event->read[1] - event->read[0]) * 1e-9 : 0;
}

// ---- Buffers

wgf_status wgf_driver_create_buffer(wgf_driver *driver, uint64_t bytes, uint32_t uses, wgf_buffer **buffer,
                                    wgf_error *error) {
    wgf_buffer *made = web_create_buffer((double)bytes, uses);
    if (!made) return wgf_fail(error, WGF_OUT_OF_MEMORY, "the device is out of memory");
    driver->stats.buffers++;
    driver->stats.buffers_made++;
    driver->stats.buffer_bytes += bytes;
    *buffer = made;
    return WGF_OK;
}

void wgf_driver_release_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    if (!buffer) return;
    driver->stats.buffers--;
    driver->stats.buffer_bytes -= (uint64_t)web_buffer_bytes(buffer);
    web_drop(buffer);
}

void wgf_driver_hold_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    (void)driver;
    web_hold(buffer);
}

void wgf_driver_drop_buffer(wgf_driver *driver, wgf_buffer *buffer) {
    (void)driver;
    web_drop(buffer);
}

uint64_t wgf_driver_buffer_bytes(wgf_driver *driver, wgf_buffer *buffer) {
    (void)driver;
    return (uint64_t)web_buffer_bytes(buffer);
}

uint32_t wgf_driver_buffer_uses(wgf_driver *driver, wgf_buffer *buffer) {
    (void)driver;
    return web_buffer_uses(buffer);
}

wgf_status wgf_driver_write(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, const void *data, uint64_t bytes,
                            wgf_error *error) {
    web_write(buffer, (double)offset, data, (size_t)bytes);
    return wgf_driver_status(driver, error);
}

wgf_status wgf_driver_read(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, uint64_t bytes, wgf_event **event,
                           wgf_error *error) {
    WGF_TRY(create_event(driver, bytes, event, error));
    (*event)->work = web_read(buffer, (double)offset, (*event)->read, (size_t)bytes);
    return WGF_OK;
}

// ---- Pipelines and passes

wgf_status wgf_driver_compile(wgf_driver *driver, const char *label, const char *wgsl, uint32_t storage_count,
                              uint32_t writable, wgf_event **pipeline, wgf_error *error) {
    WGF_TRY(create_event(driver, 0, pipeline, error));
    (*pipeline)->is_pipeline = true;
    (*pipeline)->work = web_compile(label, wgsl, storage_count, writable);
    driver->stats.pipelines++;
    driver->stats.pipelines_made++;
    return WGF_OK;
}

wgf_status wgf_driver_create_bind_group(wgf_driver *driver, const wgf_event *pipeline, const wgf_view *views,
                                        uint32_t count, wgf_bind_group **group, wgf_error *error) {
    double numbers[WGF_MAX_BINDINGS][3];
    for (uint32_t i = 0; i < count; i++) {
        numbers[i][0] = (double)(uintptr_t)views[i].buffer;
        numbers[i][1] = (double)views[i].offset;
        numbers[i][2] = (double)views[i].size;
    }
    *group = web_create_bind_group(pipeline->work, numbers[0], count);
    driver->stats.bind_groups++;
    driver->stats.bind_groups_made++;
    return wgf_driver_status(driver, error);
}

void wgf_driver_release_bind_group(wgf_driver *driver, wgf_bind_group *group) {
    if (!group) return;
    web_drop(group);
    driver->stats.bind_groups--;
}

void wgf_driver_encode(wgf_driver *driver, struct WGPUComputePassEncoderImpl *pass, const wgf_command *commands,
                       size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || commands[i].pipeline != commands[i - 1].pipeline)
            web_set_pipeline(pass, commands[i].pipeline->work);
        web_dispatch(pass, commands[i].group, commands[i].grid[0], commands[i].grid[1]);
    }
    driver->stats.dispatches += count;
}

static web_work *run_pass(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                          void *ticks) {
    struct WGPUComputePassEncoderImpl *pass = web_begin_pass(ticks != NULL);
    for (uint32_t i = 0; i < repeats; i++)
        wgf_driver_encode(driver, pass, commands, count);
    driver->stats.passes++;
    return web_submit(pass, ticks);
}

wgf_status wgf_driver_submit(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_error *error) {
    run_pass(driver, commands, count, 1, NULL);
    return wgf_driver_status(driver, error);
}

wgf_status wgf_driver_time(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                           wgf_event **event, wgf_error *error) {
    WGF_TRY(create_event(driver, 2 * sizeof(uint64_t), event, error));
    (*event)->work = run_pass(driver, commands, count, repeats, (*event)->read);
    return WGF_OK;
}

wgf_status wgf_driver_submit_stamped(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_event **event,
                                     wgf_error *error) {
    (void)driver, (void)commands, (void)count, (void)event;
    return wgf_fail(error, WGF_UNSUPPORTED, "in WebAssembly, dispatches are not timed one by one");
}

double wgf_driver_tick_seconds(const wgf_driver *driver) {
    (void)driver;
    return 0;
}
