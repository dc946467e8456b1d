// wgflash on your own WebGPU device, buffers and compute passes.
//
// This header needs no webgpu.h, and may stand before or after any version of it. Your program and wgflash must use
// the same WebGPU library.
#ifndef WGFLASH_INTEROP_H
#define WGFLASH_INTEROP_H

#include <wgflash/wgflash.h>

#ifdef __cplusplus
extern "C" {
#endif

// What WGPUInstance, WGPUAdapter, WGPUDevice, WGPUBuffer and WGPUComputePassEncoder point to.
struct WGPUInstanceImpl;
struct WGPUAdapterImpl;
struct WGPUDeviceImpl;
struct WGPUBufferImpl;
struct WGPUComputePassEncoderImpl;

typedef struct wgf_adopt_options {
    uint32_t size;
    uint32_t unchecked; // 1 if you turned the runtime's bounds checks off, or wish them off on wgpu-native
    struct WGPUInstanceImpl *instance;
    struct WGPUDeviceImpl *device;
    struct WGPUAdapterImpl *adapter; // optional; wgpu-native tells a device's name and kind only through it
    // Where your WebGPU functions are: the path of the library, or a function that finds one by its name
    // ("wgpuDeviceGetQueue"). With neither, they are looked up among the program's own symbols.
    const char *runtime;
    void *(*find_function)(const char *name, void *user);
    void *user;
} wgf_adopt_options;

#define WGF_ADOPT(...) (&(wgf_adopt_options){.size = sizeof(wgf_adopt_options), __VA_ARGS__})

// Makes a context on your device, ready at once. It takes references, leaves your callbacks alone and destroys nothing
// of yours. *context is set as by wgf_context_open.
WGF_API wgf_status wgf_context_adopt(const wgf_adopt_options *options, wgf_context **context);

// Lists the WGPUFeatureNames worth requesting from options->adapter; `device` is not read. *count holds the room in
// `features` and receives the number stored; 8 is enough. Request the adapter's own limits too.
WGF_API wgf_status wgf_wanted_features(const wgf_adopt_options *options, uint32_t *features, size_t *count);

// A view of a whole WGPUBuffer of the adopted device. Lists need its Storage usage, wgf_write CopyDst, and wgf_read
// CopySrc. Do not destroy or map it while a list that uses it may run: wgpu-native aborts on that.
static inline wgf_view wgf_view_wgpu(struct WGPUBufferImpl *buffer) {
    return wgf_view_at((wgf_buffer *)buffer, 0);
}

// Records the list into your pass, changing its pipeline and bind group 0. WGF_PENDING until the list is ready.
WGF_API wgf_status wgf_list_encode(wgf_list *list, struct WGPUComputePassEncoderImpl *pass);

// The same for one of its wgf_list_parts. Run them all, in order, before the list runs again; other work may come
// between them if it leaves the list's tensors alone.
WGF_API wgf_status wgf_list_encode_part(wgf_list *list, size_t part, struct WGPUComputePassEncoderImpl *pass);

#ifdef __cplusplus
}
#endif

#endif
