// Finding and loading a webgpu.h library at run time, and the extensions of the two that we know.
#ifndef WGF_DRIVER_LIBRARY_H
#define WGF_DRIVER_LIBRARY_H

#include "base/error.h"

#include <wgflash/interop.h>

#include <stdbool.h>
#include <webgpu.h>

// clang-format off
#define WGF_WEBGPU_FUNCTIONS(X) \
    X(CreateInstance) X(InstanceAddRef) X(InstanceRelease) X(InstanceRequestAdapter) X(InstanceProcessEvents) \
    X(InstanceWaitAny) X(InstanceHasWGSLLanguageFeature) \
    X(AdapterRelease) X(AdapterGetInfo) X(AdapterInfoFreeMembers) X(AdapterGetLimits) X(AdapterHasFeature) \
    X(AdapterRequestDevice) \
    X(DeviceAddRef) X(DeviceRelease) X(DeviceGetAdapterInfo) X(DeviceGetLimits) X(DeviceHasFeature) X(DeviceGetQueue) \
    X(DeviceGetLostFuture) X(DevicePushErrorScope) X(DevicePopErrorScope) X(DeviceCreateBuffer) \
    X(DeviceCreateShaderModule) X(DeviceCreateBindGroupLayout) X(DeviceCreatePipelineLayout) \
    X(DeviceCreateComputePipeline) X(DeviceCreateComputePipelineAsync) X(DeviceCreateBindGroup) \
    X(DeviceCreateCommandEncoder) X(DeviceCreateQuerySet) \
    X(QueueRelease) X(QueueSubmit) X(QueueWriteBuffer) X(QueueOnSubmittedWorkDone) \
    X(BufferAddRef) X(BufferRelease) X(BufferGetSize) X(BufferGetUsage) X(BufferMapAsync) \
    X(BufferGetConstMappedRange) X(BufferUnmap) \
    X(ShaderModuleRelease) X(BindGroupLayoutRelease) X(PipelineLayoutRelease) X(ComputePipelineRelease) \
    X(BindGroupRelease) X(QuerySetRelease) X(CommandBufferRelease) \
    X(CommandEncoderRelease) X(CommandEncoderBeginComputePass) X(CommandEncoderCopyBufferToBuffer) \
    X(CommandEncoderResolveQuerySet) X(CommandEncoderFinish) \
    X(ComputePassEncoderRelease) X(ComputePassEncoderSetPipeline) X(ComputePassEncoderSetBindGroup) \
    X(ComputePassEncoderDispatchWorkgroups) X(ComputePassEncoderEnd)
// clang-format on

enum {
    WGF_DAWN_STYPE_CACHE = 0x00050007,
    WGF_DAWN_STYPE_TOGGLES = 0x0005000A,
    WGF_DAWN_STYPE_FRAGMENTS = 0x0005003B,
    WGF_DAWN_FEATURE_MATRIX = 0x00050034,
    WGF_WGPU_FEATURE_IMMEDIATES = 0x00030001,
    WGF_WGPU_FEATURE_SUBGROUPS = 0x00030021,
};

typedef struct wgf_dawn_toggles {
    WGPUChainedStruct chain;
    size_t enabled_count;
    const char *const *enabled;
    size_t disabled_count;
    const char *const *disabled;
} wgf_dawn_toggles;

typedef struct wgf_dawn_cache {
    WGPUChainedStruct chain;
    WGPUStringView isolation_key;
    struct {
        WGPUChainedStruct *next;
        size_t (*callback)(size_t key_size, const uint8_t *key, size_t room, uint8_t *value, void *first, void *second);
        void *first, *second;
    } load;
    struct {
        WGPUChainedStruct *next;
        void (*callback)(size_t key_size, const uint8_t *key, size_t size, const uint8_t *value, void *first,
                         void *second);
        void *first, *second;
    } store;
} wgf_dawn_cache;

// Each of `count` records opens with five words: input type, result type, M, N, K. Later builds append two more.
struct wgf_dawn_fragments {
    WGPUChainedStruct chain;
    size_t count;
    const uint32_t *words;
};

typedef struct wgf_library {
    char path[1024];
    bool is_wgpu; // wgpu-native. Any other library is treated as Dawn
#define WGF_DECLARE_FUNCTION(name) WGPUProc##name name;
    WGF_WEBGPU_FUNCTIONS(WGF_DECLARE_FUNCTION)
#undef WGF_DECLARE_FUNCTION
    // wgpu-native's own, which may be NULL.
    size_t (*InstanceEnumerateAdapters)(WGPUInstance instance, const void *options, WGPUAdapter *adapters);
    WGPUShaderModule (*DeviceCreateShaderModuleTrusted)(WGPUDevice device, const WGPUShaderModuleDescriptor *descriptor,
                                                        WGPUFlags checks);
    float (*QueueGetTimestampPeriod)(WGPUQueue queue);
    // Dawn's own, likewise.
    void (*AdapterPropertiesSubgroupMatrixConfigsFreeMembers)(struct wgf_dawn_fragments fragments);
} wgf_library;

// `name` is "dawn", "wgpu" or a path. Libraries are never unloaded: their threads and exit handlers outlive us.
wgf_status wgf_library_load(wgf_library *library, const char *name, wgf_error *error);

// The library that the caller already uses.
wgf_status wgf_library_adopt(wgf_library *library, const wgf_adopt_options *options, wgf_error *error);

static inline WGPUStringView wgf_string_view(const char *text) {
    return (WGPUStringView){text, WGPU_STRLEN};
}

// Copies as much as fits.
void wgf_copy_string_view(char *to, size_t room, WGPUStringView text);

#endif
