// Variable-length causal attention inside a program that has its own WebGPU device, buffers and compute passes.
// One list serves two batches of different lengths. CMakeLists.txt shows how to link it.
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <webgpu.h>
#include <wgflash/interop.h>
#include <wgflash/ops/attention.h>

enum { MAX_SEQS = 4, MAX_TOKENS = 96, HEADS = 4, KV_HEADS = 2, HEAD_DIM = 32 };
enum { Q_WIDTH = HEADS * HEAD_DIM, KV_WIDTH = KV_HEADS * HEAD_DIM };
enum { Q_BYTES = sizeof(float[MAX_TOKENS][Q_WIDTH]), KV_BYTES = sizeof(float[MAX_TOKENS][KV_WIDTH]) };
enum { STARTS_BYTES = sizeof(int32_t[MAX_SEQS + 1]) };

typedef struct {
    WGPUInstance instance;
    WGPUAdapter adapter;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUBuffer q, k, v, starts, out, readback;
    bool answered;

    wgf_context *context;
    wgf_plan *plan;
    wgf_list *list;
} app;

// ---- What wgflash adds to the program

static wgf_status set_up_attention(app *a) {
    WGF_TRY(
        wgf_context_adopt(WGF_ADOPT(.instance = a->instance, .adapter = a->adapter, .device = a->device), &a->context));
    // Capacities, not the lengths of any one batch.
    WGF_TRY(wgf_plan_create(a->context,
                            WGF_ATTENTION(.dtype = WGF_F32, .heads = HEADS, .kv_heads = KV_HEADS, .head_dim = HEAD_DIM,
                                          .mask = WGF_MASK_CAUSAL, .max_seqs = MAX_SEQS, .max_tokens = MAX_TOKENS),
                            &a->plan));
    WGF_TRY(wgf_list_create(a->context, &a->list));
    const wgf_view views[] = {
        [WGF_ATTENTION_Q] = wgf_view_wgpu(a->q),
        [WGF_ATTENTION_K] = wgf_view_wgpu(a->k),
        [WGF_ATTENTION_V] = wgf_view_wgpu(a->v),
        [WGF_ATTENTION_OUT] = wgf_view_wgpu(a->out),
        [WGF_ATTENTION_SEQ_STARTS] = wgf_view_wgpu(a->starts),
    };
    WGF_TRY(wgf_list_add(a->list, a->plan, views, sizeof views / sizeof *views));
    WGF_TRY(wgf_list_finish(a->list, NULL, NULL));
    // A program that must not block passes a callback above, and calls wgf_poll once a frame instead.
    return wgf_wait(a->context);
}

static wgf_status submit_batch(app *a, const int32_t *starts) {
    wgpuQueueWriteBuffer(a->queue, a->starts, 0, starts, STARTS_BYTES);
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(a->device, NULL);
    WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder, NULL);
    wgf_status status = wgf_list_encode(a->list, pass); // your own dispatches may come before and after
    wgpuComputePassEncoderEnd(pass);
    wgpuComputePassEncoderRelease(pass);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, a->out, 0, a->readback, 0, Q_BYTES);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(a->queue, 1, &commands);
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
    return status;
}

// ---- Ordinary WebGPU

static void answer(app *a, WGPUStringView message) {
    if (message.data && message.length > 0) fprintf(stderr, "%.*s\n", (int)message.length, message.data);
    a->answered = true;
}

static void await_answer(app *a) {
    while (!a->answered)
        wgpuInstanceProcessEvents(a->instance);
    a->answered = false;
}

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message, void *user,
                       void *unused) {
    (void)unused;
    if (status == WGPURequestAdapterStatus_Success) ((app *)user)->adapter = adapter;
    answer(user, message);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void *user,
                      void *unused) {
    (void)unused;
    if (status == WGPURequestDeviceStatus_Success) ((app *)user)->device = device;
    answer(user, message);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *user, void *unused) {
    (void)status, (void)unused;
    answer(user, message);
}

static bool open_device(app *a) {
    a->instance = wgpuCreateInstance(NULL);
    if (!a->instance) return false;
    WGPURequestAdapterCallbackInfo adapter_callback = {
        .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_adapter, .userdata1 = a};
    wgpuInstanceRequestAdapter(a->instance, NULL, adapter_callback);
    await_answer(a);
    if (!a->adapter) return false;

    // Any device will do, but the kernels are faster with these features and the adapter's own limits.
    uint32_t wanted[8];
    WGPUFeatureName features[8];
    size_t count = 8;
    if (wgf_wanted_features(WGF_ADOPT(.instance = a->instance, .adapter = a->adapter), wanted, &count) != WGF_OK)
        count = 0;
    for (size_t i = 0; i < count; i++)
        features[i] = (WGPUFeatureName)wanted[i];
    WGPULimits limits = WGPU_LIMITS_INIT;
    wgpuAdapterGetLimits(a->adapter, &limits);

    WGPUDeviceDescriptor descriptor = {
        .requiredFeatureCount = count, .requiredFeatures = features, .requiredLimits = &limits};
    WGPURequestDeviceCallbackInfo device_callback = {
        .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_device, .userdata1 = a};
    wgpuAdapterRequestDevice(a->adapter, &descriptor, device_callback);
    await_answer(a);
    if (a->device) a->queue = wgpuDeviceGetQueue(a->device);
    return a->device != NULL;
}

static WGPUBuffer create_buffer(app *a, uint64_t size, WGPUBufferUsage usage) {
    return wgpuDeviceCreateBuffer(a->device, &(WGPUBufferDescriptor){.size = size, .usage = usage});
}

// Q and K stay zero, so a query weighs alike all the keys that it sees. V holds each token's number. A row of the
// result is therefore the mean of the numbers from its sequence's first token to its own.
static void create_tensors(app *a) {
    a->q = create_buffer(a, Q_BYTES, WGPUBufferUsage_Storage);
    a->k = create_buffer(a, KV_BYTES, WGPUBufferUsage_Storage);
    a->v = create_buffer(a, KV_BYTES, WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst);
    a->starts = create_buffer(a, STARTS_BYTES, WGPUBufferUsage_Storage | WGPUBufferUsage_CopyDst);
    a->out = create_buffer(a, Q_BYTES, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc);
    a->readback = create_buffer(a, Q_BYTES, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);

    static float v[MAX_TOKENS][KV_WIDTH];
    for (int token = 0; token < MAX_TOKENS; token++)
        for (int c = 0; c < KV_WIDTH; c++)
            v[token][c] = (float)token;
    wgpuQueueWriteBuffer(a->queue, a->v, 0, v, sizeof v);
}

static int count_wrong(app *a, const int32_t *starts) {
    WGPUBufferMapCallbackInfo callback = {
        .mode = WGPUCallbackMode_AllowProcessEvents, .callback = on_mapped, .userdata1 = a};
    wgpuBufferMapAsync(a->readback, WGPUMapMode_Read, 0, Q_BYTES, callback);
    await_answer(a);
    const float *out = wgpuBufferGetConstMappedRange(a->readback, 0, Q_BYTES);
    if (!out) return starts[MAX_SEQS] * Q_WIDTH;

    int wrong = 0;
    for (int seq = 0; seq < MAX_SEQS; seq++)
        for (int token = starts[seq]; token < starts[seq + 1]; token++)
            for (int c = 0; c < Q_WIDTH; c++)
                wrong += !(fabs(out[token * Q_WIDTH + c] - (starts[seq] + token) / 2.0) < 1e-2);
    wgpuBufferUnmap(a->readback);
    return wrong;
}

static void tear_down(app *a) {
    // These drop wgflash's references, and destroy nothing of the program's.
    wgf_list_release(a->list);
    wgf_plan_release(a->plan);
    wgf_context_release(a->context);

    WGPUBuffer buffers[] = {a->q, a->k, a->v, a->starts, a->out, a->readback};
    for (size_t i = 0; i < sizeof buffers / sizeof(WGPUBuffer); i++)
        if (buffers[i]) wgpuBufferRelease(buffers[i]);
    if (a->queue) wgpuQueueRelease(a->queue);
    if (a->device) wgpuDeviceRelease(a->device);
    if (a->adapter) wgpuAdapterRelease(a->adapter);
    if (a->instance) wgpuInstanceRelease(a->instance);
}

int main(void) {
    app a = {0};
    if (!open_device(&a)) {
        fprintf(stderr, "no WebGPU device\n");
        tear_down(&a);
        return 1;
    }
    create_tensors(&a);

    // Sequences may be empty, and unused ones repeat the last offset.
    const int32_t batches[2][MAX_SEQS + 1] = {{0, 5, 5, 45, 96}, {0, 70, 71, 71, 71}};
    int wrong = 0;
    wgf_status status = set_up_attention(&a);
    for (int i = 0; i < 2 && status == WGF_OK; i++) {
        status = submit_batch(&a, batches[i]);
        wrong += count_wrong(&a, batches[i]);
    }
    if (status == WGF_OK)
        printf("%s attention on the program's own device: %d wrong values\n", wgf_plan_variant(a.plan), wrong);
    else
        fprintf(stderr, "%s: %s\n", wgf_status_name(status), a.context ? wgf_context_error(a.context) : "no context");
    tear_down(&a);
    return status != WGF_OK || wrong != 0;
}
