// wgflash: transformer kernels on WebGPU.
//
// Open a context, describe each problem with a desc (see ops/), turn it into a plan, record plans with views of
// buffers into a list, and replay the list. A context and all that it made belong to one thread at a time.
//
// Structs that open with `size` only ever grow at the end, and zero in a new field means the old behaviour. Build
// them with their macros, which set `size`.
#ifndef WGFLASH_H
#define WGFLASH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(WGF_BUILDING)
#define WGF_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define WGF_API __attribute__((visibility("default")))
#else
#define WGF_API
#endif

#define WGF_VERSION "0.1.0"

// The version of the library in use, which may be later than WGF_VERSION.
WGF_API const char *wgf_version(void);

// ---- Statuses

typedef enum wgf_status {
    WGF_OK = 0,
    WGF_PENDING = 1,       // not ready yet: call wgf_poll or wgf_wait, then try again
    WGF_INVALID = 2,       // an argument is wrong
    WGF_UNSUPPORTED = 3,   // the request is sound, but beyond this device or this version
    WGF_OUT_OF_MEMORY = 4, // on the host or the device
    WGF_DEVICE_LOST = 5,   // final: release the context and open another
    WGF_FAILED = 6,        // the WebGPU runtime or the operating system reported an error
    WGF_CANCELLED = 7,     // for a callback: its list or context was released first
} wgf_status;

WGF_API const char *wgf_status_name(wgf_status status);

// Returns from the calling function unless `call` gives WGF_OK.
#define WGF_TRY(call)                                                                                                  \
    do {                                                                                                               \
        wgf_status wgf_tried = (call);                                                                                 \
        if (wgf_tried != WGF_OK) return wgf_tried;                                                                     \
    } while (0)

// Ends a call that returned WGF_OK and went on in the background. It runs exactly once: inside wgf_poll or wgf_wait,
// or with WGF_CANCELLED inside the release of its list or context. It may call anything but wgf_poll, wgf_wait and
// wgf_context_release. `message` is "" on success, and lasts until it returns. NULL is accepted wherever a callback is.
typedef void (*wgf_callback)(wgf_status status, const char *message, void *user);

// ---- Contexts

typedef struct wgf_context wgf_context;

// Optional features of a device, as bits.
enum {
    WGF_FEATURE_F16 = 1,        // shader-f16. f16 tensors work without it
    WGF_FEATURE_SUBGROUPS = 2,  // subgroup operations, with the subgroup_id built-in
    WGF_FEATURE_MATRIX = 4,     // subgroup matrices; needs the two above
    WGF_FEATURE_IMMEDIATES = 8, // immediate data, which no kernel uses
    WGF_FEATURE_TIMESTAMPS = 16,
};

// Where compiled pipelines persist between runs, as values under keys. `load` returns a value's size, or 0 if it has
// none, and copies the value if it fits in `room`. Only Dawn calls them: from any thread, several at once, and even
// after wgf_context_release if a compilation was under way. A damaged value can crash a driver, so keep a checksum.
typedef size_t (*wgf_load_pipeline)(const void *key, size_t key_size, void *value, size_t room, void *user);
typedef void (*wgf_store_pipeline)(const void *key, size_t key_size, const void *value, size_t size, void *user);

typedef struct wgf_open_options {
    uint32_t size;
    uint32_t without;        // WGF_FEATURE_ bits to leave off
    uint32_t default_limits; // 1: WebGPU's default limits, as on a phone. 0: the adapter's best
    uint32_t checks;         // 1: keep the runtime's bounds checks, as a browser does. The kernels need none
    const char *runtime;     // "dawn", "wgpu" or a library's path. NULL: $WGFLASH_RUNTIME, else Dawn, else wgpu-native
    const char *device;      // an adapter's number or part of its name. NULL: the fastest kind present
    uint64_t binding_limit;  // plan as if a binding held at most this many bytes, to test splitting. 0: no such limit
    wgf_load_pipeline load_pipeline; // NULL: none persist, but for those that the GPU's driver keeps by itself
    wgf_store_pipeline store_pipeline;
    void *pipeline_user;
    void *reserved; // NULL. It keeps the struct free of padding where pointers have 32 bits
} wgf_open_options;

#define WGF_OPEN(...) (&(wgf_open_options){.size = sizeof(wgf_open_options), __VA_ARGS__})

// Starts opening a device; `options` may be NULL. To use a device of your own, see interop.h.
// *context is set even on failure (to NULL only if the host is out of memory): read its error, then release it.
WGF_API wgf_status wgf_context_open(const wgf_open_options *options, wgf_callback on_ready, void *user,
                                    wgf_context **context);

// Its plans, lists and buffers can then only be released, and the device goes with the last of them. Accepts NULL, as
// all releases do.
WGF_API void wgf_context_release(wgf_context *context);

// One sentence on the latest failure, valid until the next call on this context.
WGF_API const char *wgf_context_error(const wgf_context *context);

// Sets that sentence and returns `status`, for code that builds on wgflash and reports in the same way.
WGF_API wgf_status wgf_context_set_error(wgf_context *context, wgf_status status, const char *message);

// Runs the callbacks that are due, and waits for nothing; on wgpu-native it also compiles one pipeline. Returns
// WGF_PENDING while work is under way; then the first failure in the background since the last one returned, or WGF_OK.
WGF_API wgf_status wgf_poll(wgf_context *context);

// Polls until nothing is pending. The only function that blocks.
WGF_API wgf_status wgf_wait(wgf_context *context);

// ---- What a device offers

typedef enum wgf_dtype {
    WGF_F32 = 1,
    WGF_F16 = 2,
    WGF_BF16 = 3,
    WGF_I32 = 4,
    WGF_U8 = 5, // also the bytes of packed and quantized formats

    // ONNX's quantized types. Those of under 8 bits are packed over the whole tensor, low bits first.
    WGF_I8 = 6,
    WGF_U16 = 7,
    WGF_I16 = 8,
    WGF_U4 = 9,
    WGF_I4 = 10,
    WGF_U2 = 11,
    WGF_I2 = 12,
    WGF_E4M3FN = 13,
    WGF_E4M3FNUZ = 14,
    WGF_E5M2 = 15,
    WGF_E5M2FNUZ = 16,
    WGF_E2M1 = 17,
    WGF_E8M0 = 18,
} wgf_dtype;

typedef enum wgf_adapter_kind {
    WGF_ADAPTER_DISCRETE = 0,
    WGF_ADAPTER_INTEGRATED = 1,
    WGF_ADAPTER_UNKNOWN = 2,
    WGF_ADAPTER_SOFTWARE = 3,
} wgf_adapter_kind;

typedef struct wgf_adapter {
    char name[128], vendor[64], architecture[64], driver[128], backend[16]; // any may be ""
    uint32_t vendor_id, device_id;
    uint32_t kind; // a wgf_adapter_kind
} wgf_adapter;

// A product that the matrix units compute: [m, k] times [k, n].
typedef struct wgf_fragment {
    uint32_t input, result; // wgf_dtypes
    uint32_t m, n, k;
} wgf_fragment;

enum { WGF_MAX_FRAGMENTS = 32 };

// All that planning knows of a device: what is enabled on it, not what its adapter could offer.
typedef struct wgf_caps {
    uint64_t max_buffer_bytes, max_binding_bytes;
    uint32_t features; // WGF_FEATURE_ bits
    uint32_t kind;     // a wgf_adapter_kind
    uint32_t checks;   // 1 if the runtime checks bounds
    uint32_t max_storage_buffers, storage_alignment, uniform_alignment;
    uint32_t max_workgroup_bytes, max_workgroup_size, max_workgroups_per_axis;
    uint32_t min_subgroup_size, max_subgroup_size;
    uint32_t implicit_subgroups; // 1 if WGSL has subgroups without `enable subgroups;`, and rejects that line
    uint32_t fragment_count;
    wgf_fragment fragments[WGF_MAX_FRAGMENTS]; // the floating-point ones
} wgf_caps;

typedef struct wgf_device_info {
    const char *runtime;      // "dawn" or "wgpu"
    const char *runtime_path; // as it was loaded
    const wgf_caps *caps;
    const wgf_adapter *adapter; // the one in use
    uint32_t adapter_number, adapter_count;
} wgf_device_info;

// Counts for finding leaks, and work that belongs in set-up.
typedef struct wgf_stats {
    uint64_t buffers, buffer_bytes, bind_groups, pipelines;                      // alive now
    uint64_t buffers_made, bind_groups_made, pipelines_made, passes, dispatches; // since the context opened
} wgf_stats;

// The context owns these results. The first two are NULL until it is ready, and for a number past the last adapter.
WGF_API const wgf_device_info *wgf_context_info(const wgf_context *context);
WGF_API const wgf_adapter *wgf_context_adapter(const wgf_context *context, uint32_t number);
WGF_API const wgf_stats *wgf_context_stats(const wgf_context *context);

// ---- Buffers and views

typedef struct wgf_buffer wgf_buffer;

// Where a tensor lies. A view borrows its buffer; any number may share one, and they may overlap.
typedef struct wgf_view {
    wgf_buffer *buffer; // NULL for an absent or empty tensor
    uint64_t offset;    // bytes; a multiple of the element's size
    uint64_t size;      // bytes that may be touched; 0: up to the buffer's end
} wgf_view;

static inline wgf_view wgf_view_at(wgf_buffer *buffer, uint64_t offset) {
    wgf_view view = {buffer, offset, 0};
    return view;
}

// Makes a buffer of zeros, its size rounded up to 4 bytes. A runtime may report lack of memory late, by wgf_poll.
WGF_API wgf_status wgf_buffer_create(wgf_context *context, uint64_t size, wgf_buffer **buffer);

// Lists that use the buffer keep it alive.
WGF_API void wgf_buffer_release(wgf_context *context, wgf_buffer *buffer);

// Copies `data` at once; the buffer changes before the next submission. WebGPU writes whole words, so the offset must
// be a multiple of 4. So must `size`, unless the write ends where a buffer from wgf_buffer_create was asked to.
WGF_API wgf_status wgf_write(wgf_context *context, wgf_view to, const void *data, uint64_t size);

// Fills `data` with what the view holds after all work submitted so far. `data` must last until the callback.
WGF_API wgf_status wgf_read(wgf_context *context, wgf_view from, void *data, uint64_t size, wgf_callback on_done,
                            void *user);

// ---- Plans

// The opening of every operator's desc.
typedef struct wgf_desc {
    uint32_t size, op;
} wgf_desc;

// Strides count elements, one for each axis of the tensor's shape. Zero means dense: just past the axes to its right.
// WGF_BROADCAST repeats one slice of an input along that axis.
#define WGF_BROADCAST UINT64_MAX

// Where a size of 0 means a default, this means none at all. It is one more than the greatest size.
#define WGF_EMPTY 0x7FFF0001U

// A checked desc, with the variant and knobs chosen for it. It holds no tensors, so many layers can share one.
typedef struct wgf_plan wgf_plan;

WGF_API wgf_status wgf_plan_create(wgf_context *context, const wgf_desc *desc, wgf_plan **plan);
WGF_API void wgf_plan_release(wgf_plan *plan);

// The variant's name; and lines that give its knobs, and why each earlier variant was passed over.
WGF_API const char *wgf_plan_variant(const wgf_plan *plan);
WGF_API const char *wgf_plan_explain(const wgf_plan *plan);

// Forces the choice for plans of operator `op` ("attention") made from now on; one that cannot be honoured then fails
// with WGF_UNSUPPORTED. `knobs` is "name=value,name=value". NULL leaves the variant, or the knobs, to the planner.
WGF_API wgf_status wgf_context_force(wgf_context *context, const char *op, const char *variant, const char *knobs);

// ---- Tuning

// Plans follow tuned rows, unless a choice is forced: first those that were added, then those built in for the device's
// architecture. Rows change speed and rounding alone. They travel as the text that `wgflash tune` writes.

// Merges a text into the context's, for plans made from now on. A new row replaces one for the same problem. Treat a
// failure as a warning: its sentence names the first line that is damaged or stale, and the sound rows are in use.
WGF_API wgf_status wgf_context_add_tuning(wgf_context *context, const void *text, size_t size);

// All that was added, for any device, as one text; "" if nothing was. It lasts until the tuning next changes.
WGF_API const char *wgf_context_tuning(const wgf_context *context);

// Forgets what was added. With `built_in` 0, plans then ignore the built-in rows too.
WGF_API wgf_status wgf_context_reset_tuning(wgf_context *context, uint32_t built_in);

// ---- Lists

// Plans with their views, in order: made once and replayed, with nothing allocated or compiled on a replay.
typedef struct wgf_list wgf_list;

// The last two arguments of wgf_list_add, as WGF_VIEWS([WGF_MATMUL_A] = a, ...).
#define WGF_VIEWS(...) (const wgf_view[]){__VA_ARGS__}, sizeof((const wgf_view[]){__VA_ARGS__}) / sizeof(wgf_view)

// Cuts each list made from now on into parts of at most this many arithmetic operations, which are submitted one by
// one, so that a driver's watchdog does not end a long call. Attention and matmul count, at the capacities in their
// descs; a part has at least one workgroup. Results keep their bits. 0, the default: one part.
WGF_API wgf_status wgf_context_limit_submissions(wgf_context *context, uint64_t operations);

WGF_API wgf_status wgf_list_create(wgf_context *context, wgf_list **list);

// Work already submitted goes on.
WGF_API void wgf_list_release(wgf_list *list);

// Compiles the sizes, strides and offsets of the runs that are added from now on into their shaders. Short dispatches
// get faster, but runs share a pipeline only if all of those agree. It suits a list that is replayed many times.
WGF_API wgf_status wgf_list_specialize(wgf_list *list);

// Appends one run of `plan`, which may be released afterwards. `views` is indexed by the operator's slots. An output
// may overlap inputs: the result is as if they had all been read first. A failure leaves the list as it was.
WGF_API wgf_status wgf_list_add(wgf_list *list, const wgf_plan *plan, const wgf_view *views, size_t view_count);

// Memory that later runs will read: all of `data`, or those of its pages that a table lists.
typedef struct wgf_upcoming {
    wgf_view data;       // may be absent
    wgf_view page_table; // optional: as many i32 as the view holds. They need not be valid pages
    uint64_t page_bytes; // with a table, from 1 to 2^31 - 1: page i starts i * page_bytes into `data`
} wgf_upcoming;

// A hint, which changes no result: reads `upcoming` into the GPU's cache, beside the list's last dispatch so far. That
// should leave most of the GPU idle, and write none of these buffers. They are taken in order, up to `most_bytes` or
// 64 MiB, and as many as the device binds.
WGF_API wgf_status wgf_list_prefetch(wgf_list *list, const wgf_upcoming *upcoming, size_t count, uint64_t most_bytes);

// Closes the list, and starts compiling the shaders that the context has not met before.
WGF_API wgf_status wgf_list_finish(wgf_list *list, wgf_callback on_ready, void *user);

// At least 1 once the list is finished, and 0 before.
WGF_API size_t wgf_list_parts(const wgf_list *list);

// Runs each part of the list as one compute pass, in a submission of its own. WGF_PENDING until the list is ready.
WGF_API wgf_status wgf_list_submit(wgf_list *list);

// Runs the lists in order, in one pass and one submission, which costs the host far less than one for each. A list may
// come several times. The limits that they were made under still hold, and may take more submissions. Unless all are
// ready, none runs.
WGF_API wgf_status wgf_lists_submit(wgf_context *context, wgf_list *const *lists, size_t count);

// Runs the list `repeats` times in one pass, whatever its parts, and stores the GPU time of the whole pass in *seconds,
// which must last until the callback. Needs WGF_FEATURE_TIMESTAMPS.
WGF_API wgf_status wgf_list_time(wgf_list *list, uint32_t repeats, double *seconds, wgf_callback on_done, void *user);

#ifdef __cplusplus
}
#endif

#endif
