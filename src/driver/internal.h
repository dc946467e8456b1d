// What the files of the webgpu.h driver share.
#ifndef WGF_DRIVER_INTERNAL_H
#define WGF_DRIVER_INTERNAL_H

#include "driver/driver.h"
#include "driver/library.h"

enum { WGF_MAX_ADAPTERS = 16, WGF_MAX_FEATURES = 8, WGF_IDLE_STAGING = 4 };

// An event is freed when its owner has released it and WebGPU owes it no callback; a driver, when all its events are.
// So a callback that an adopted instance fires long after the context has gone still finds both.
struct wgf_event {
    wgf_driver *driver;
    // Callbacks and deferred steps. wgpu-native calls back on any thread that polls, and an adopted device's owner may
    // have one of its own, as wgpu-py does.
    _Atomic uint32_t owed;
    bool released;
    wgf_error error; // the first failure

    // A read.
    WGPUBuffer staging;
    uint64_t staging_bytes;
    const void *mapped;

    // A pipeline.
    const char *label, *wgsl;
    WGPUBindGroupLayout layout;
    WGPUComputePipeline pipeline;
    wgf_event *next_deferred;
};

struct wgf_driver {
    size_t references;
    wgf_library webgpu;
    WGPUInstance instance;
    WGPUDevice device;
    WGPUQueue queue;
    bool adopted;

    wgf_error state;             // WGF_PENDING while opening; a failure here is final
    struct wgf_opening *opening; // NULL once open
    wgf_event *background;       // all that nobody waits for by name: writes, submissions, error scopes
    wgf_event *deferred;         // pipelines to compile at the next polls, on a runtime that cannot do so by itself
    WGPUBuffer idle_staging[WGF_IDLE_STAGING];

    wgf_caps caps;
    wgf_adapter adapters[WGF_MAX_ADAPTERS];
    wgf_device_info info;
    wgf_stats stats;
};

// ---- driver.c

wgf_status wgf_driver_create(wgf_driver **driver, wgf_error *error);
void wgf_driver_unreference(wgf_driver *driver);
void wgf_driver_lose(wgf_driver *driver, const char *message);

// ---- pipeline_cache.c

wgf_dawn_cache wgf_dawn_cache_for(const wgf_open_options *options);

// ---- event.c

// NULL if out of memory.
wgf_event *wgf_event_create(wgf_driver *driver);

// Keeps the first failure only. `what` opens the sentence, and the runtime's message is put on one line after it.
void wgf_event_fail(wgf_event *event, wgf_status status, const char *what, WGPUStringView message);

// Ends something owed. The event may be gone afterwards.
void wgf_event_settle(wgf_event *event);

// Errors between these two go to `event`, and never to the handlers of a device's owner.
void wgf_scope_begin(wgf_driver *driver);
void wgf_scope_end(wgf_event *event);

// Ends a scope, and gives its failure if the runtime knows it already, as native ones do. Else it is a late failure.
wgf_status wgf_scope_end_now(wgf_driver *driver, wgf_error *error);

// ---- open.c

void wgf_opening_advance(wgf_driver *driver);
void wgf_opening_free(wgf_driver *driver);

// ---- caps.c

wgf_adapter wgf_describe_adapter(const wgf_library *webgpu, WGPUAdapter handle);
size_t wgf_list_features(const wgf_library *webgpu, WGPUAdapter adapter, uint32_t without,
                         WGPUFeatureName features[WGF_MAX_FEATURES]);

// Fills in the queue, caps and info of a driver that has its device. `adapter` may be NULL.
wgf_status wgf_driver_learn_device(wgf_driver *driver, WGPUAdapter adapter, bool checks, wgf_error *error);

// ---- pipeline.c

// Whether `wgsl` is accepted: as a module, or if `whole`, as a pipeline.
bool wgf_driver_accepts(wgf_driver *driver, const char *wgsl, bool whole);
void wgf_compile_deferred(wgf_driver *driver);
void wgf_event_free_pipeline(wgf_event *event);

// ---- buffer.c

// Adds to `encoder` a copy into a staging buffer, submits it, and maps that. Ends the scope that the caller began.
wgf_status wgf_submit_read(wgf_driver *driver, WGPUCommandEncoder encoder, WGPUBuffer from, uint64_t offset,
                           uint64_t bytes, wgf_event **event, wgf_error *error);
void wgf_event_free_staging(wgf_event *event);

// ---- pass.c

// Finishes, submits and releases `encoder`. Ends the scope that the caller began.
wgf_status wgf_submit_encoder(wgf_driver *driver, WGPUCommandEncoder encoder, wgf_error *error);

#endif
