// Scenarios on a device that the program opened itself: adopted SCENARIO, on the runtime that WGFLASH_RUNTIME names.
#include "driver/internal.h"
#include "driver/system.h"
#include "runtime/context.h"

#include <wgflash/ops/copy.h>
#include <wgflash/ops/matmul.h>

#include "expect.h"

#include <dlfcn.h>

static wgf_library webgpu;
static WGPUInstance instance;
static WGPUAdapter adapter;
static WGPUDevice device;
static int owners_errors, owners_losses;

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter made, WGPUStringView message, void *a, void *b) {
    (void)message, (void)a, (void)b;
    EXPECT(status == WGPURequestAdapterStatus_Success);
    adapter = made;
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice made, WGPUStringView message, void *a, void *b) {
    (void)message, (void)a, (void)b;
    EXPECT(status == WGPURequestDeviceStatus_Success);
    device = made;
}

static void on_error(const WGPUDevice *from, WGPUErrorType type, WGPUStringView message, void *a, void *b) {
    (void)from, (void)type, (void)message, (void)a, (void)b;
    owners_errors++;
}

static void on_lost(const WGPUDevice *from, WGPUDeviceLostReason reason, WGPUStringView message, void *a, void *b) {
    (void)from, (void)reason, (void)message, (void)a, (void)b;
    owners_losses++;
}

// With no optional feature, though the adapter may have some.
static void open_device(void) {
    wgf_error error;
    OK(wgf_offer_software_driver(&error));
    OK(wgf_library_load(&webgpu, getenv("WGFLASH_RUNTIME"), &error));
    instance = webgpu.CreateInstance(NULL);
    const WGPUCallbackMode mode = WGPUCallbackMode_AllowProcessEvents;
    webgpu.InstanceRequestAdapter(instance, NULL,
                                  (WGPURequestAdapterCallbackInfo){.mode = mode, .callback = on_adapter});
    while (!adapter)
        webgpu.InstanceProcessEvents(instance);
    WGPUDeviceDescriptor descriptor = {.deviceLostCallbackInfo = {.mode = mode, .callback = on_lost},
                                       .uncapturedErrorCallbackInfo.callback = on_error};
    webgpu.AdapterRequestDevice(adapter, &descriptor,
                                (WGPURequestDeviceCallbackInfo){.mode = mode, .callback = on_device});
    while (!device)
        webgpu.InstanceProcessEvents(instance);
}

static wgf_view own_buffer(uint64_t bytes, WGPUBufferUsage usage) {
    return wgf_view_wgpu(webgpu.DeviceCreateBuffer(device, &(WGPUBufferDescriptor){.size = bytes, .usage = usage}));
}

static void own_buffers(void) {
    const wgf_caps *caps = wgf_context_info(context)->caps;
    EXPECT(!(caps->features & (WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS)) && caps->max_workgroup_bytes == 16384);

    wgf_view plain = own_buffer(16, WGPUBufferUsage_Storage);
    wgf_view uniform = own_buffer(16, WGPUBufferUsage_Uniform);
    wgf_view ragged = own_buffer(6, WGPUBufferUsage_Storage);
    wgf_plan *plan = NULL;
    wgf_list *list = NULL;
    char bytes[4] = {0};
    OK(wgf_plan_create(context, WGF_COPY(.dtype = WGF_F16, .rows = 1, .columns = 3), &plan));
    OK(wgf_list_create(context, &list));
    FAILS(wgf_list_add(list, plan, WGF_VIEWS(uniform, plain)), WGF_INVALID, "x lacks the usage Storage");
    FAILS(wgf_list_add(list, plan, WGF_VIEWS(ragged, plain)), WGF_INVALID, "has 6 bytes");
    FAILS(wgf_write(context, plain, bytes, 4), WGF_INVALID, "CopyDst");
    FAILS(wgf_read(context, plain, bytes, 4, NULL, NULL), WGF_INVALID, "CopySrc");
    wgf_list_release(list);
    wgf_plan_release(plan);
    const wgf_view made[] = {plain, uniform, ragged};
    for (size_t i = 0; i < 3; i++)
        webgpu.BufferRelease((WGPUBuffer)made[i].buffer);
}

// Each product adds 1 * 1 to the same sum, and is a part of its own.
static void own_submissions(void) {
    float values[] = {1, 0}, sum = 0;
    wgf_buffer *buffer = NULL;
    wgf_plan *plan = NULL;
    wgf_list *list = NULL;
    OK(wgf_buffer_create(context, sizeof values, &buffer));
    wgf_view one = wgf_view_at(buffer, 0), out = wgf_view_at(buffer, sizeof(float));
    OK(wgf_write(context, one, values, sizeof values));
    OK(wgf_plan_create(context, WGF_MATMUL(.dtype = WGF_F32, .m = 1, .n = 1, .k = 1, .with_residual = 1), &plan));
    OK(wgf_context_limit_submissions(context, 1));
    OK(wgf_list_create(context, &list));
    for (int i = 0; i < 3; i++)
        OK(wgf_list_add(list, plan, WGF_VIEWS(one, one, out, [WGF_MATMUL_RESIDUAL] = out)));
    OK(wgf_list_finish(list, NULL, NULL));
    OK(wgf_wait(context));
    EXPECT(wgf_list_parts(list) == 3);
    FAILS(wgf_list_encode_part(list, 3, NULL), WGF_INVALID, "part is 3, but must be below 3");
    FAILS(wgf_list_encode_part(list, 0, NULL), WGF_INVALID, "pass is NULL");
    for (size_t part = 0; part < 3; part++) {
        WGPUCommandEncoder encoder = webgpu.DeviceCreateCommandEncoder(device, NULL);
        WGPUComputePassEncoder pass = webgpu.CommandEncoderBeginComputePass(encoder, NULL);
        OK(wgf_list_encode_part(list, part, pass));
        webgpu.ComputePassEncoderEnd(pass);
        webgpu.ComputePassEncoderRelease(pass);
        WGPUCommandBuffer commands = webgpu.CommandEncoderFinish(encoder, NULL);
        webgpu.QueueSubmit(context->driver->queue, 1, &commands);
        webgpu.CommandBufferRelease(commands);
        webgpu.CommandEncoderRelease(encoder);
        OK(wgf_read(context, out, &sum, sizeof sum, NULL, NULL));
        OK(wgf_wait(context));
        EXPECT(sum == (float)part + 1);
    }
    wgf_list_release(list);
    wgf_plan_release(plan);
    wgf_buffer_release(context, buffer);
}

static void bad_shader(void) {
    wgf_event *pipeline = NULL;
    OK(wgf_driver_compile(context->driver, "bad", "fn main() { nonsense(); }", 0, 0, &pipeline, &context->error));
    while (wgf_event_status(pipeline, &context->error) == WGF_PENDING)
        wgf_driver_poll(context->driver);
    FAILS(wgf_event_status(pipeline, &context->error), WGF_FAILED, "nonsense");
    wgf_event_release(pipeline);
    OK(wgf_wait(context));
}

static void store_status(wgf_status status, const char *message, void *to) {
    (void)message;
    *(wgf_status *)to = status;
}

static void lost_device(void) {
    wgf_buffer *buffer = NULL;
    char bytes[4];
    wgf_status read = WGF_PENDING;
    OK(wgf_buffer_create(context, sizeof bytes, &buffer));
    OK(wgf_read(context, wgf_view_at(buffer, 0), bytes, sizeof bytes, store_status, &read));

    WGPUProcDeviceDestroy destroy = NULL;
    void *address = dlsym(dlopen(webgpu.path, RTLD_LAZY), "wgpuDeviceDestroy");
    memcpy(&destroy, &address, sizeof address);
    destroy(device);

    wgf_list *list = NULL;
    FAILS(wgf_wait(context), WGF_DEVICE_LOST, "the device was lost");
    FAILS(wgf_write(context, wgf_view_at(buffer, 0), bytes, sizeof bytes), WGF_DEVICE_LOST, "the device was lost");
    FAILS(wgf_list_create(context, &list), WGF_DEVICE_LOST, "the device was lost");
    EXPECT(read == WGF_DEVICE_LOST && owners_losses == !webgpu.is_wgpu); // wgpu-native does not tell of a destruction
    wgf_buffer_release(context, buffer);
}

// The owner's instance goes on after the context, and fires the callbacks that were still owed.
static void outlives_context(void) {
    static char unread[4];
    wgf_buffer *buffer = NULL;
    OK(wgf_buffer_create(context, sizeof unread, &buffer));
    OK(wgf_read(context, wgf_view_at(buffer, 0), unread, sizeof unread, NULL, NULL));
    wgf_buffer_release(context, buffer);
    wgf_context_release(context);

    OK(wgf_context_adopt(WGF_ADOPT(.instance = instance, .device = device, .runtime = webgpu.path), &context));
    OK(wgf_buffer_create(context, sizeof unread, &buffer));
    OK(wgf_read(context, wgf_view_at(buffer, 0), unread, sizeof unread, NULL, NULL));
    OK(wgf_wait(context));
    wgf_buffer_release(context, buffer);
    EXPECT(owners_losses == 0);
}

static bool memory_is_full;

static WGPUBuffer create_buffer_if_room(WGPUDevice on, const WGPUBufferDescriptor *descriptor) {
    void (*inject_error)(WGPUDevice, WGPUErrorType, WGPUStringView) = NULL;
    void *address = dlsym(dlopen(webgpu.path, RTLD_LAZY), "wgpuDeviceInjectError");
    memcpy(&inject_error, &address, sizeof address);
    if (memory_is_full) inject_error(on, WGPUErrorType_OutOfMemory, wgf_string_view("imitated"));
    return webgpu.DeviceCreateBuffer(on, descriptor);
}

// Dawn alone can inject an error.
static void out_of_memory(void) {
    wgf_buffer *buffer = NULL;
    wgf_buffer *refused = NULL;
    char bytes[4];
    OK(wgf_buffer_create(context, sizeof bytes, &buffer));
    wgf_view view = wgf_view_at(buffer, 0);
    wgf_plan *plan = NULL;
    wgf_list *list = NULL;
    OK(wgf_plan_create(context, WGF_COPY(.dtype = WGF_F32, .rows = 1, .columns = 1), &plan));
    OK(wgf_list_create(context, &list));
    OK(wgf_list_add(list, plan, WGF_VIEWS(view, view)));

    memory_is_full = true;
    FAILS(wgf_buffer_create(context, 64, &refused), WGF_OUT_OF_MEMORY, "no buffer of 64 bytes: the device is out of");
    FAILS(wgf_read(context, view, bytes, sizeof bytes, NULL, NULL), WGF_OUT_OF_MEMORY, "out of memory");
    FAILS(wgf_list_finish(list, NULL, NULL), WGF_OUT_OF_MEMORY, "out of memory");
    FAILS(wgf_list_submit(list), WGF_OUT_OF_MEMORY, "out of memory");
    EXPECT(refused == NULL && wgf_context_stats(context)->buffers == 1);

    memory_is_full = false;
    OK(wgf_read(context, view, bytes, sizeof bytes, NULL, NULL));
    OK(wgf_wait(context));
    wgf_list_release(list);
    wgf_plan_release(plan);
    wgf_buffer_release(context, buffer);
}

static void *find_function(const char *name, void *handle) {
    void *address = dlsym(handle, name);
    WGPUProcDeviceCreateBuffer ours = create_buffer_if_room;
    if (strcmp(name, "wgpuDeviceCreateBuffer") == 0) memcpy(&address, &ours, sizeof address);
    return address;
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        SCENARIO(own_buffers),
        SCENARIO(own_submissions),
        SCENARIO(bad_shader),
        SCENARIO(lost_device),
        SCENARIO(outlives_context),
        SCENARIO(out_of_memory),
        {0},
    };
    open_device();
    FAILS(wgf_context_adopt(WGF_ADOPT(.instance = instance), &context), WGF_INVALID, "device is NULL");
    wgf_context_release(context);
    OK(wgf_context_adopt(WGF_ADOPT(.instance = instance, .device = device, .find_function = find_function,
                                   .user = dlopen(webgpu.path, RTLD_LAZY)),
                         &context));
    run_scenario(scenarios, argc, argv);
    wgf_context_release(context);
    EXPECT(owners_errors == 0);
    webgpu.DeviceRelease(device);
    webgpu.AdapterRelease(adapter);
    webgpu.InstanceRelease(instance);
    return 0;
}
