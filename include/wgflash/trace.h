// Where the time goes: a span for each dispatch on the GPU, and for each thing that the library does on the host.
#ifndef WGFLASH_TRACE_H
#define WGFLASH_TRACE_H

#include <wgflash/wgflash.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum wgf_trace_track {
    WGF_TRACE_HOST = 0,
    WGF_TRACE_GPU = 1,
} wgf_trace_track;

// The spans of a track come in order, and do not overlap. Later versions may add fields at the end, and names.
typedef struct wgf_trace_span {
    double start, seconds; // `start` counts from when tracing began
    uint64_t submission;   // on the GPU, which one ran it, from 1. On the host, 0
    uint64_t workgroups;   // on the host, 0
    // On the GPU, the operator. On the host: "plan", "allocate", "record", "compile", "write", "submit", "read", "wait"
    // or "trace". Time in no span of the host is the caller's own.
    const char *name;
    const char *variant, *shader, *shapes; // on the host, "". `shapes` is for people to read, and its form may change
    uint32_t track;                        // a wgf_trace_track
} wgf_trace_span;

// Gets a span once it has ended: the GPU's inside wgf_poll or wgf_wait, and the host's inside any call. The span and
// its strings last until it returns. It must not call the library.
typedef void (*wgf_trace_callback)(const wgf_trace_span *span, void *user);

// Starts tracing a context that is ready, or with NULL stops. Spans still on their way go to the latest callback, so
// wait first. WebGPU times only whole passes, so meanwhile each dispatch that is submitted or timed has a pass of its
// own: that takes longer, and changes no result. There are no spans of the GPU without WGF_FEATURE_TIMESTAMPS, in
// WebAssembly, or for lists that are encoded into your own passes.
WGF_API wgf_status wgf_context_trace(wgf_context *context, wgf_trace_callback on_span, void *user);

#ifdef __cplusplus
}
#endif

#endif
