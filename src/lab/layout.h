// Where a call's tensors lie in GPU buffers, and what those buffers hold before a run.
#ifndef WGF_LAB_LAYOUT_H
#define WGF_LAB_LAYOUT_H

#include "lab/call.h"
#include "lab/reference.h"

// Bytes of one buffer.
typedef struct lab_range {
    uint32_t buffer;
    uint64_t first, size;
} lab_range;

typedef struct lab_layout {
    const lab_call *call;
    lab_range tensors[WGF_MAX_SLOTS]; // by slot
    uint64_t buffer_sizes[WGF_MAX_SLOTS];
    uint32_t buffer_count;
    uint64_t bytes; // of all buffers; stops at UINT64_MAX
} lab_layout;

// Follows the case's placement. If `guarded`, each tensor has an offset of its own and guard bytes on both sides.
void lab_layout_init(lab_layout *layout, const lab_call *call, bool guarded);

// Writes what `range` holds before a run: the inputs, and poison everywhere else. Poison reads as NaN in f32,
// f16 and bf16, so it shows both an output that was not written and a read from outside an input.
void lab_paint(const lab_layout *layout, const lab_inputs *inputs, lab_range range, uint8_t *bytes);

// The byte in its buffer of a tensor's element, given by its number in `dense`; and that element's indices.
uint64_t lab_locate(const lab_layout *layout, uint32_t slot, const wgf_tensor *dense, uint64_t element,
                    uint64_t index[WGF_MAX_RANK]);

// How many elements of a packed type would precede that one in its byte; 0 for other types.
uint64_t lab_place_in_byte(const lab_layout *layout, uint32_t slot, const uint64_t index[WGF_MAX_RANK]);

#endif
