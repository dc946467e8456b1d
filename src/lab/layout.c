#include "lab/layout.h"

#include "base/array.h"
#include "base/sizes.h"

#include <string.h>

enum {
    GUARD_BYTES = 1024,
    BINDING_ALIGNMENT = 256,
    // Offsets differ within a binding's alignment and beyond it, yet keep 16-byte loads, and so share pipelines.
    OFFSET_STEP = BINDING_ALIGNMENT + 16,
    POISON_PERIOD = 127, // 16-bit words
};

// Places a tensor at `start` or later, with those anchored to it. Returns the end of them all.
static uint64_t place_group(lab_layout *layout, uint32_t leader, uint32_t buffer, uint64_t start) {
    const lab_call *call = layout->call;
    int64_t shifts[WGF_MAX_SLOTS] = {0};
    bool joins[WGF_MAX_SLOTS] = {0};
    uint64_t lead = 0, alignment = 1, end = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        const lab_tensor *given = call->problem.stored[slot].dtype ? call->given[slot] : NULL;
        bool anchored = given && given->anchor && given->anchor == call->given[leader];
        joins[slot] = anchored || slot == leader;
        if (anchored) shifts[slot] = given->shift;
        if (shifts[slot] < 0) lead = wgf_max(lead, wgf_round_up((uint64_t)-shifts[slot], BINDING_ALIGNMENT));
        if (joins[slot]) alignment = wgf_max(alignment, wgf_dtype_bytes(call->problem.stored[slot].dtype));
    }
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (!joins[slot]) continue;
        uint64_t first = wgf_round_up(start + lead, alignment) + (uint64_t)shifts[slot];
        layout->tensors[slot] = (lab_range){buffer, first, wgf_tensor_span_bytes(&call->problem.stored[slot])};
        end = wgf_max(end, wgf_add_sat(first, layout->tensors[slot].size));
    }
    return wgf_min(end, UINT64_MAX / 2);
}

// A tensor that the operator does not use has no place, and so cannot anchor another.
static bool is_anchored(const lab_call *call, uint32_t slot) {
    const lab_tensor *anchor = call->given[slot] ? call->given[slot]->anchor : NULL;
    for (uint32_t other = 0; anchor && other < WGF_MAX_SLOTS; other++) {
        if (call->given[other] == anchor && call->problem.stored[other].dtype) return true;
    }
    return false;
}

void lab_layout_init(lab_layout *layout, const lab_call *call, bool guarded) {
    *layout = (lab_layout){.call = call};
    lab_buffers buffers = call->source->buffers;
    uint64_t guard = guarded ? GUARD_BYTES : 0, end = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (!call->problem.stored[slot].dtype || is_anchored(call, slot)) continue;
        const lab_tensor *given = call->given[slot];
        uint64_t start = guarded ? (slot + 1) * OFFSET_STEP : 0;
        if (given && given->has_offset) start = given->offset;
        if (buffers == LAB_SEPARATE || layout->buffer_count == 0) {
            layout->buffer_count++;
        } else {
            start = buffers == LAB_ADJACENT ? end : start + wgf_round_up(end + guard, BINDING_ALIGNMENT);
        }
        end = place_group(layout, slot, layout->buffer_count - 1, start);
        layout->buffer_sizes[layout->buffer_count - 1] = wgf_round_up(wgf_max(end + guard, 1), 4);
    }
    for (uint32_t buffer = 0; buffer < layout->buffer_count; buffer++)
        layout->bytes = wgf_add_sat(layout->bytes, layout->buffer_sizes[buffer]);
}

uint64_t lab_locate(const lab_layout *layout, uint32_t slot, const wgf_tensor *dense, uint64_t element,
                    uint64_t index[WGF_MAX_RANK]) {
    const wgf_tensor *stored = &layout->call->problem.stored[slot];
    memset(index, 0, WGF_MAX_RANK * sizeof *index);
    lab_unravel(element, dense->shape, dense->rank, index);
    return layout->tensors[slot].first +
           wgf_tensor_index(stored, index[0], index[1], index[2], index[3]) * wgf_dtype_bits(stored->dtype) / 8;
}

uint64_t lab_place_in_byte(const lab_layout *layout, uint32_t slot, const uint64_t index[WGF_MAX_RANK]) {
    const wgf_tensor *stored = &layout->call->problem.stored[slot];
    return wgf_tensor_index(stored, index[0], index[1], index[2], index[3]) %
           wgf_ceil_div(8, wgf_dtype_bits(stored->dtype));
}

// Fills `bytes` from an endlessly repeated pattern, starting `phase` bytes into it.
static void repeat(uint8_t *bytes, uint64_t size, const void *pattern, uint64_t period, uint64_t phase) {
    for (phase %= period; size > 0; phase = 0) {
        uint64_t count = wgf_min(size, period - phase);
        memcpy(bytes, (const uint8_t *)pattern + phase, count);
        bytes += count;
        size -= count;
    }
}

// Elements of under 8 bits that are not dense may each lie anywhere in a byte.
static void paint_packed(const lab_layout *layout, uint32_t slot, const lab_input *input, lab_range range,
                         uint8_t *bytes) {
    const wgf_tensor *dense = &input->dense;
    for (uint64_t element = 0, index[WGF_MAX_RANK]; element < wgf_tensor_elements(dense); element++) {
        uint64_t at = lab_locate(layout, slot, dense, element, index);
        if (at < range.first || at - range.first >= range.size) continue;
        lab_store_code(dense->dtype, lab_load_code(dense->dtype, input->bytes, element % input->period),
                       bytes + (at - range.first), lab_place_in_byte(layout, slot, index));
    }
}

static void paint_input(const lab_layout *layout, uint32_t slot, const lab_input *input, lab_range range,
                        uint8_t *bytes) {
    const wgf_tensor *dense = &input->dense, *stored = &layout->call->problem.stored[slot];
    uint64_t count = wgf_tensor_elements(dense), index[WGF_MAX_RANK];
    uint64_t run = 1; // elements that are contiguous in the buffer
    for (uint32_t axis = dense->rank; axis-- > 0 && (dense->shape[axis] == 1 || stored->strides[axis] == run);)
        run *= dense->shape[axis];
    if (run < count && wgf_dtype_is_packed(dense->dtype)) {
        paint_packed(layout, slot, input, range, bytes);
        return;
    }
    for (uint64_t element = 0; element < count; element += run) {
        uint64_t at = lab_locate(layout, slot, dense, element, index);
        uint64_t first = wgf_max(at, range.first),
                 end = wgf_min(at + wgf_elements_bytes(dense->dtype, run), range.first + range.size);
        if (first >= end) continue;
        repeat(bytes + (first - range.first), end - first, input->bytes,
               wgf_elements_bytes(dense->dtype, input->period),
               wgf_elements_bytes(dense->dtype, element) + (first - at));
    }
}

void lab_paint(const lab_layout *layout, const lab_inputs *inputs, lab_range range, uint8_t *bytes) {
    // It varies with the place and the buffer, so that poison copied over poison shows too.
    uint16_t poison[POISON_PERIOD * 8];
    for (uint32_t i = 0; i < WGF_COUNT(poison); i++)
        poison[i] = (uint16_t)(0x7F80 + (i * (range.buffer + 1) + range.buffer) % POISON_PERIOD);
    repeat(bytes, range.size, poison, sizeof poison, range.first);
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (inputs->slots[slot].bytes && layout->tensors[slot].buffer == range.buffer) {
            paint_input(layout, slot, &inputs->slots[slot], range, bytes);
        }
    }
}
