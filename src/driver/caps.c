// Learning what an adapter offers and what a device has.
#include "base/array.h"
#include "base/sizes.h"
#include "driver/internal.h"
#include "driver/probe.h"

#include <inttypes.h>
#include <stdio.h>

// ---- Adapters

// "" for those that cannot run the kernels: Dawn's null back end, and the ones without WebGPU's core features.
static const char *backend_name(WGPUBackendType backend) {
    switch (backend) {
    case WGPUBackendType_Vulkan: return "vulkan";
    case WGPUBackendType_Metal: return "metal";
    case WGPUBackendType_D3D12: return "d3d12";
    case WGPUBackendType_WebGPU: return "webgpu";
    default: return "";
    }
}

static wgf_adapter from_info(const WGPUAdapterInfo *info) {
    wgf_adapter adapter = {.vendor_id = info->vendorID, .device_id = info->deviceID, .kind = WGF_ADAPTER_UNKNOWN};
    if (info->adapterType == WGPUAdapterType_DiscreteGPU) adapter.kind = WGF_ADAPTER_DISCRETE;
    if (info->adapterType == WGPUAdapterType_IntegratedGPU) adapter.kind = WGF_ADAPTER_INTEGRATED;
    if (info->adapterType == WGPUAdapterType_CPU) adapter.kind = WGF_ADAPTER_SOFTWARE;
    wgf_copy_string_view(adapter.name, sizeof adapter.name, info->device);
    wgf_copy_string_view(adapter.vendor, sizeof adapter.vendor, info->vendor);
    wgf_copy_string_view(adapter.architecture, sizeof adapter.architecture, info->architecture);
    wgf_copy_string_view(adapter.driver, sizeof adapter.driver, info->description);
    snprintf(adapter.backend, sizeof adapter.backend, "%s", backend_name(info->backendType));
    return adapter;
}

wgf_adapter wgf_describe_adapter(const wgf_library *webgpu, WGPUAdapter handle) {
    WGPUAdapterInfo info = WGPU_ADAPTER_INFO_INIT;
    if (webgpu->AdapterGetInfo(handle, &info) != WGPUStatus_Success) return (wgf_adapter){0};
    wgf_adapter adapter = from_info(&info);
    webgpu->AdapterInfoFreeMembers(info);
    return adapter;
}

// ---- Features

// Each with its name in Dawn and in wgpu-native, or 0. wgpu-native lists matrices too, but then gives no device.
static const struct feature {
    uint32_t bit, needs;
    uint32_t dawn, wgpu;
} known_features[] = {
    {WGF_FEATURE_F16, 0, WGPUFeatureName_ShaderF16, WGPUFeatureName_ShaderF16},
    {WGF_FEATURE_SUBGROUPS, 0, WGPUFeatureName_Subgroups, WGF_WGPU_FEATURE_SUBGROUPS},
    {WGF_FEATURE_MATRIX, WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS, WGF_DAWN_FEATURE_MATRIX, 0},
    {WGF_FEATURE_IMMEDIATES, 0, 0, WGF_WGPU_FEATURE_IMMEDIATES},
    {WGF_FEATURE_TIMESTAMPS, 0, WGPUFeatureName_TimestampQuery, WGPUFeatureName_TimestampQuery},
};

// 0 if this runtime lacks the feature, or `have` lacks what it needs.
static WGPUFeatureName feature_name(const wgf_library *webgpu, const struct feature *feature, uint32_t have) {
    if (feature->needs & ~have) return (WGPUFeatureName)0;
    return (WGPUFeatureName)(webgpu->is_wgpu ? feature->wgpu : feature->dawn);
}

size_t wgf_list_features(const wgf_library *webgpu, WGPUAdapter adapter, uint32_t without,
                         WGPUFeatureName features[WGF_MAX_FEATURES]) {
    size_t count = 0;
    uint32_t have = 0;
    for (const struct feature *f = known_features; f < known_features + WGF_COUNT(known_features); f++) {
        WGPUFeatureName name = feature_name(webgpu, f, have);
        if (!name || (without & f->bit) || !webgpu->AdapterHasFeature(adapter, name)) continue;
        features[count++] = name;
        have |= f->bit;
    }
    return count;
}

wgf_status wgf_driver_wanted_features(const wgf_adopt_options *options, uint32_t *features, size_t *count,
                                      wgf_error *error) {
    wgf_library webgpu;
    WGF_TRY(wgf_library_adopt(&webgpu, options, error));
    WGPUFeatureName names[WGF_MAX_FEATURES];
    *count = wgf_min(*count, wgf_list_features(&webgpu, options->adapter, WGF_FEATURE_IMMEDIATES, names));
    for (size_t i = 0; i < *count; i++)
        features[i] = names[i];
    return WGF_OK;
}

static uint32_t device_features(const wgf_driver *driver) {
    const wgf_library *webgpu = &driver->webgpu;
    // The kernels place invocations by subgroup_id, which came to Dawn's WGSL later than subgroups did.
    bool has_subgroup_id = webgpu->is_wgpu || webgpu->InstanceHasWGSLLanguageFeature(
                                                  driver->instance, WGPUWGSLLanguageFeatureName_SubgroupId);
    uint32_t have = 0;
    for (const struct feature *f = known_features; f < known_features + WGF_COUNT(known_features); f++) {
        WGPUFeatureName name = feature_name(webgpu, f, have);
        if (f->bit == WGF_FEATURE_SUBGROUPS && !has_subgroup_id) continue;
        if (name && webgpu->DeviceHasFeature(driver->device, name)) have |= f->bit;
    }
    return have;
}

// ---- Subgroup matrices

enum { DAWN_F32 = 1, DAWN_F16 = 2, DAWN_LAST_TYPE = 6, SHORT_RECORD = 5, LONG_RECORD = 7 };

static bool are_plausible(const struct wgf_dawn_fragments *list, size_t record_words) {
    for (size_t i = 0; i < list->count; i++) {
        const uint32_t *record = list->words + i * record_words;
        if (record[0] < 1 || record[0] > DAWN_LAST_TYPE || record[1] < 1 || record[1] > DAWN_LAST_TYPE) return false;
        if (record[2] < 4 || record[3] < 4 || record[4] < 4) return false;
    }
    return true;
}

static void learn_fragments(wgf_driver *driver, const struct wgf_dawn_fragments *list) {
    wgf_caps *caps = &driver->caps;
    // The short form comes first, since trying it never reads past the end of either.
    size_t record_words = are_plausible(list, SHORT_RECORD) ? SHORT_RECORD : LONG_RECORD;
    for (size_t i = 0; i < list->count && caps->fragment_count < WGF_MAX_FRAGMENTS; i++) {
        const uint32_t *record = list->words + i * record_words;
        if (record[0] > DAWN_F16 || record[1] > DAWN_F16) continue;
        wgf_fragment fragment = {record[0] == DAWN_F32 ? WGF_F32 : WGF_F16, record[1] == DAWN_F32 ? WGF_F32 : WGF_F16,
                                 record[2], record[3], record[4]};
        // In a long record the shape may be limited to some subgroup sizes, which only a whole pipeline tests.
        wgf_probe probe = wgf_matrix_probe(&fragment, caps->max_subgroup_size);
        if (wgf_driver_accepts(driver, probe.wgsl, record_words == LONG_RECORD))
            caps->fragments[caps->fragment_count++] = fragment;
    }
}

// ---- Devices

static void learn_adapter(wgf_driver *driver, WGPUAdapter adapter) {
    const wgf_library *webgpu = &driver->webgpu;
    wgf_caps *caps = &driver->caps;
    bool has_matrix = caps->features & WGF_FEATURE_MATRIX;
    struct wgf_dawn_fragments fragments = {.chain.sType = (WGPUSType)WGF_DAWN_STYPE_FRAGMENTS};
    WGPUAdapterInfo info = WGPU_ADAPTER_INFO_INIT;
    info.nextInChain = has_matrix ? &fragments.chain : NULL;
    WGPUStatus status = WGPUStatus_Error;
    if (adapter) status = webgpu->AdapterGetInfo(adapter, &info);
    // On wgpu-native this function aborts.
    if (!adapter && !webgpu->is_wgpu) status = webgpu->DeviceGetAdapterInfo(driver->device, &info);

    wgf_adapter *described = &driver->adapters[driver->info.adapter_number];
    *described = from_info(&info);
    driver->info.adapter = described;
    caps->kind = described->kind;
    wgf_set_subgroup_sizes(caps, info.subgroupMinSize, info.subgroupMaxSize, info.vendorID);
    if (status == WGPUStatus_Success) {
        if (has_matrix) learn_fragments(driver, &fragments);
        if (has_matrix && webgpu->AdapterPropertiesSubgroupMatrixConfigsFreeMembers) {
            webgpu->AdapterPropertiesSubgroupMatrixConfigsFreeMembers(fragments);
        }
        webgpu->AdapterInfoFreeMembers(info);
    }
    if (caps->fragment_count == 0) caps->features &= ~(uint32_t)WGF_FEATURE_MATRIX;
}

wgf_status wgf_driver_learn_device(wgf_driver *driver, WGPUAdapter adapter, bool checks, wgf_error *error) {
    const wgf_library *webgpu = &driver->webgpu;
    WGPULimits limits = WGPU_LIMITS_INIT;
    if (webgpu->DeviceGetLimits(driver->device, &limits) != WGPUStatus_Success) {
        return wgf_fail(error, WGF_FAILED, "the device did not give its limits");
    }
    driver->queue = webgpu->DeviceGetQueue(driver->device);
    driver->caps = (wgf_caps){
        .max_buffer_bytes = limits.maxBufferSize,
        .max_binding_bytes = limits.maxStorageBufferBindingSize,
        .features = device_features(driver),
        .checks = checks || (webgpu->is_wgpu && !webgpu->DeviceCreateShaderModuleTrusted),
        .max_storage_buffers = limits.maxStorageBuffersPerShaderStage,
        .storage_alignment = limits.minStorageBufferOffsetAlignment,
        .uniform_alignment = limits.minUniformBufferOffsetAlignment,
        .max_workgroup_bytes = limits.maxComputeWorkgroupStorageSize,
        .max_workgroup_size =
            (uint32_t)wgf_min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
        .max_workgroups_per_axis = limits.maxComputeWorkgroupsPerDimension,
        .implicit_subgroups = webgpu->is_wgpu,
    };
    if (!webgpu->is_wgpu && limits.maxImmediateSize > 0) driver->caps.features |= WGF_FEATURE_IMMEDIATES;
    learn_adapter(driver, adapter);
    driver->info.runtime = webgpu->is_wgpu ? "wgpu" : "dawn";
    driver->info.runtime_path = webgpu->path;
    driver->info.caps = &driver->caps;
    return WGF_OK;
}
