// Compiling WGSL, and binding buffers to it.
#include "driver/internal.h"

static WGPUShaderModule create_module(const wgf_driver *driver, const char *label, const char *wgsl) {
    const wgf_library *webgpu = &driver->webgpu;
    WGPUShaderSourceWGSL source = {{NULL, WGPUSType_ShaderSourceWGSL}, wgf_string_view(wgsl)};
    WGPUShaderModuleDescriptor descriptor = {&source.chain, wgf_string_view(label)};
    if (webgpu->is_wgpu && !driver->caps.checks) {
        return webgpu->DeviceCreateShaderModuleTrusted(driver->device, &descriptor, 0);
    }
    return webgpu->DeviceCreateShaderModule(driver->device, &descriptor);
}

static WGPUComputePipelineDescriptor describe(const char *label, WGPUShaderModule module, WGPUPipelineLayout layout) {
    return (WGPUComputePipelineDescriptor){
        .label = wgf_string_view(label),
        .layout = layout,
        .compute = {.module = module, .entryPoint = wgf_string_view("main")},
    };
}

bool wgf_driver_accepts(wgf_driver *driver, const char *wgsl, bool whole) {
    const wgf_library *webgpu = &driver->webgpu;
    wgf_scope_begin(driver);
    WGPUShaderModule module = create_module(driver, "probe", wgsl);
    WGPUComputePipelineDescriptor descriptor = describe("probe", module, NULL);
    if (whole) webgpu->ComputePipelineRelease(webgpu->DeviceCreateComputePipeline(driver->device, &descriptor));
    webgpu->ShaderModuleRelease(module);
    wgf_error ignored;
    return wgf_scope_end_now(driver, &ignored) == WGF_OK;
}

static void on_compiled(WGPUCreatePipelineAsyncStatus status, WGPUComputePipeline pipeline, WGPUStringView message,
                        void *user, void *unused) {
    (void)unused;
    wgf_event *event = user;
    event->pipeline = pipeline;
    if (status != WGPUCreatePipelineAsyncStatus_Success) wgf_event_fail(event, WGF_FAILED, "WebGPU reported", message);
    wgf_event_settle(event);
}

static void compile(wgf_event *event) {
    wgf_driver *driver = event->driver;
    const wgf_library *webgpu = &driver->webgpu;
    wgf_scope_begin(driver);
    WGPUShaderModule module = create_module(driver, event->label, event->wgsl);
    WGPUPipelineLayout layout = webgpu->DeviceCreatePipelineLayout(
        driver->device, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &event->layout});
    WGPUComputePipelineDescriptor descriptor = describe(event->label, module, layout);
    if (webgpu->is_wgpu) {
        event->pipeline = webgpu->DeviceCreateComputePipeline(driver->device, &descriptor);
    } else {
        event->owed++;
        webgpu->DeviceCreateComputePipelineAsync(
            driver->device, &descriptor,
            (WGPUCreateComputePipelineAsyncCallbackInfo){
                .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_compiled, .userdata1 = event});
    }
    webgpu->PipelineLayoutRelease(layout);
    webgpu->ShaderModuleRelease(module);
    wgf_scope_end(event);
}

void wgf_compile_deferred(wgf_driver *driver) {
    wgf_event *event = driver->deferred;
    driver->deferred = event->next_deferred;
    if (!event->released && driver->state.status == WGF_OK) compile(event);
    wgf_event_settle(event);
}

wgf_status wgf_driver_compile(wgf_driver *driver, const char *label, const char *wgsl, uint32_t storage_count,
                              uint32_t writable, wgf_event **pipeline, wgf_error *error) {
    wgf_event *event = *pipeline = wgf_event_create(driver);
    if (!event) return wgf_fail_memory(error);
    event->label = label;
    event->wgsl = wgsl;

    // An automatic layout would leave out a binding that the shader happens not to use.
    WGPUBindGroupLayoutEntry entries[WGF_MAX_BINDINGS];
    for (uint32_t i = 0; i <= storage_count; i++) {
        WGPUBufferBindingType type = WGPUBufferBindingType_Uniform;
        if (i > 0)
            type = (writable >> (i - 1)) & 1 ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage;
        entries[i] =
            (WGPUBindGroupLayoutEntry){.binding = i, .visibility = WGPUShaderStage_Compute, .buffer.type = type};
    }
    wgf_scope_begin(driver);
    event->layout = driver->webgpu.DeviceCreateBindGroupLayout(
        driver->device, &(WGPUBindGroupLayoutDescriptor){.entryCount = storage_count + 1, .entries = entries});
    wgf_scope_end(event);
    driver->stats.pipelines++;
    driver->stats.pipelines_made++;

    if (driver->webgpu.is_wgpu) {
        // Its asynchronous form aborts. Compiling one pipeline at each poll keeps the caller from waiting here.
        event->owed++;
        event->next_deferred = driver->deferred;
        driver->deferred = event;
    } else {
        compile(event);
    }
    return WGF_OK;
}

void wgf_event_free_pipeline(wgf_event *event) {
    wgf_driver *driver = event->driver;
    if (event->pipeline) driver->webgpu.ComputePipelineRelease(event->pipeline);
    if (event->layout) driver->webgpu.BindGroupLayoutRelease(event->layout);
    if (event->wgsl) driver->stats.pipelines--;
}

wgf_status wgf_driver_create_bind_group(wgf_driver *driver, const wgf_event *pipeline, const wgf_view *views,
                                        uint32_t count, wgf_bind_group **group, wgf_error *error) {
    WGPUBindGroupEntry entries[WGF_MAX_BINDINGS];
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = (WGPUBindGroupEntry){
            .binding = i, .buffer = (WGPUBuffer)views[i].buffer, .offset = views[i].offset, .size = views[i].size};
    }
    wgf_scope_begin(driver);
    *group = (wgf_bind_group *)driver->webgpu.DeviceCreateBindGroup(
        driver->device,
        &(WGPUBindGroupDescriptor){.layout = pipeline->layout, .entryCount = count, .entries = entries});
    driver->stats.bind_groups++;
    driver->stats.bind_groups_made++;
    return wgf_scope_end_now(driver, error);
}

void wgf_driver_release_bind_group(wgf_driver *driver, wgf_bind_group *group) {
    if (!group) return;
    driver->webgpu.BindGroupRelease((WGPUBindGroup)group);
    driver->stats.bind_groups--;
}
