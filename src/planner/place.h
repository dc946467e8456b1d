// Where tensors lie. To the planner a buffer is only an identity and a size.
#ifndef WGF_PLANNER_PLACE_H
#define WGF_PLANNER_PLACE_H

#include "base/sizes.h"
#include "kernel/tensor.h"

// Beside the caller's buffers, a list has two of its own: one for variants' work in progress, and one for the copies
// that the planner makes of inputs. Apart, so that a copy can always be bound read-only.
typedef enum wgf_owner { WGF_CALLERS_BUFFER, WGF_SCRATCH_BUFFER, WGF_COPIES_BUFFER, WGF_OWNER_COUNT } wgf_owner;

typedef struct wgf_place {
    wgf_owner owner;
    wgf_buffer *buffer; // the caller's, or NULL
    uint64_t offset;    // bytes
    uint64_t buffer_bytes;
} wgf_place;

static inline bool wgf_same_buffer(const wgf_place *a, const wgf_place *b) {
    return a->owner == b->owner && a->buffer == b->buffer;
}

// The place of a tensor's first element, given that of its view.
static inline wgf_place wgf_place_of(wgf_place view, const wgf_tensor *tensor) {
    view.offset += tensor->offset * wgf_dtype_bytes(tensor->dtype);
    return view;
}

// The most bytes in a binding. Shaders index elements, which may be bytes, with 32 bits: that bounds it too.
static inline uint64_t wgf_binding_limit(const wgf_caps *caps) {
    return wgf_round_down(wgf_min(caps->max_binding_bytes, UINT32_MAX), 4);
}

#endif
