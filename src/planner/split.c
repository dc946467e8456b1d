#include "planner/split.h"

#include <inttypes.h>

enum { MAX_PIECES = 4096 };

static wgf_tensor slice_along(wgf_tensor tensor, uint32_t i, const wgf_axis *axis) {
    uint64_t step = tensor.shape[i] / axis->total;
    if (step > 0) return wgf_tensor_slice(tensor, i, axis->first * step, axis->count * step);
    // As many blocks as a piece of this length can touch, wherever it starts, so that the first is still the largest.
    uint64_t first = axis->first / axis->block, count = wgf_ceil_div(axis->count - 1, axis->block) + 1;
    return wgf_tensor_slice(tensor, i, first, wgf_min(count, tensor.shape[i] - first));
}

wgf_problem wgf_split_piece(const wgf_problem *problem, const wgf_split *split, uint64_t number) {
    wgf_problem piece = *problem;
    for (uint32_t cut = WGF_MAX_AXES - 1; cut > 0; cut--) {
        wgf_axis *axis = &piece.axes[cut];
        uint64_t length = split->lengths[cut];
        if (length == axis->total) continue;
        uint64_t parts = wgf_ceil_div(axis->total, length);
        axis->first = number % parts * length;
        axis->count = wgf_min(length, axis->total - axis->first);
        number /= parts;
        for (wgf_tensor *tensor = piece.tensors; tensor < piece.tensors + WGF_MAX_SLOTS; tensor++) {
            for (uint32_t i = 0; i < tensor->rank; i++) {
                if (tensor->follows[i] == cut && tensor->shape[i] > 0) *tensor = slice_along(*tensor, i, axis);
            }
        }
    }
    return piece;
}

// What another output can add to a binding that it shares. Two with the same strides stay as far apart in every piece,
// so if they interleave, as the parts of a fused projection do, that is little.
static uint64_t bytes_added(const wgf_tensor *tensor, wgf_place place, const wgf_tensor *other, wgf_place other_place,
                            uint64_t alignment) {
    uint64_t span = wgf_tensor_span_bytes(other), own_span = wgf_tensor_span_bytes(tensor);
    bool in_step = tensor->dtype == other->dtype && tensor->rank == other->rank;
    for (uint32_t i = 0; i < tensor->rank; i++)
        in_step = in_step && tensor->strides[i] == other->strides[i] && tensor->follows[i] == other->follows[i];
    uint64_t apart = wgf_max(place.offset, other_place.offset) - wgf_min(place.offset, other_place.offset);
    return alignment + (in_step ? wgf_min(span, apart + wgf_max(span, own_span) - own_span) : span);
}

// Whether the tensor of every piece fits a binding, given that of the first piece, which is the largest.
static bool fits(const wgf_problem *problem, const wgf_problem *first, uint32_t slot, const wgf_place *views,
                 const wgf_caps *caps) {
    const wgf_tensor *tensor = &first->tensors[slot];
    uint64_t span = wgf_tensor_span_bytes(tensor);
    if (span == 0) return true;
    if (span * 8 / wgf_dtype_bits(tensor->dtype) > UINT32_MAX) return false; // shaders count elements in 32 bits
    bool moves = span != wgf_tensor_span_bytes(&problem->tensors[slot]);
    uint64_t alignment = caps->storage_alignment;
    wgf_place place = wgf_place_of(views[tensor->slot], tensor);
    uint64_t bytes = span + (moves ? alignment : place.offset % alignment);

    const wgf_slot *slots = problem->op->slots;
    if (!slots[slot].output) return bytes <= wgf_binding_limit(caps);
    // Outputs that lie close together share a binding, and unlike inputs cannot be copied out of the way.
    for (uint32_t other = 0; slots[other].name; other++) {
        const wgf_tensor *near = &first->tensors[other];
        if (other == slot || !slots[other].output || !near->dtype) continue;
        if (!wgf_same_buffer(&views[tensor->slot], &views[near->slot])) continue;
        bytes += bytes_added(tensor, place, near, wgf_place_of(views[near->slot], near), alignment);
    }
    for (const wgf_axis *axis = first->axes; axis < first->axes + WGF_MAX_AXES; axis++) {
        if (axis->is_summed && axis->count < axis->total) bytes = wgf_max(bytes, 4 * wgf_tensor_elements(tensor));
    }
    return bytes <= wgf_binding_limit(caps);
}

// The first slot whose tensor does not fit, or WGF_MAX_SLOTS.
static uint32_t first_misfit(const wgf_problem *problem, const wgf_problem *first, const wgf_place *views,
                             const wgf_caps *caps) {
    uint32_t slot = 0;
    while (slot < WGF_MAX_SLOTS && fits(problem, first, slot, views, caps))
        slot++;
    return slot;
}

// The axis of the problem that can still be cut and spans most of this tensor, or 0.
static uint32_t outer_axis(const wgf_problem *problem, const wgf_tensor *tensor, const wgf_split *split) {
    uint32_t best = 0;
    uint64_t best_span = 0;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        uint64_t span = (tensor->shape[i] - 1) * tensor->strides[i];
        uint32_t cut = tensor->follows[i];
        if (split->lengths[cut] <= wgf_max(problem->axes[cut].grain, 1) || span <= best_span) continue;
        best = cut;
        best_span = span;
    }
    return best;
}

// Whole runs keep the pieces as well aligned as the problem.
static uint64_t halve(uint64_t length, uint32_t grain) {
    uint64_t half = wgf_ceil_div(length, 2);
    if (grain) return wgf_round_up(half, grain);
    return half > WGF_RUN ? wgf_round_up(half, WGF_RUN) : half;
}

static uint64_t count_pieces(const wgf_problem *problem, const wgf_split *split) {
    uint64_t pieces = 1;
    for (uint32_t cut = 1; cut < WGF_MAX_AXES; cut++) {
        if (split->lengths[cut] > 0) pieces *= wgf_ceil_div(problem->axes[cut].total, split->lengths[cut]);
    }
    return pieces;
}

wgf_status wgf_split_problem(const wgf_problem *problem, const wgf_place *views, const wgf_caps *caps, wgf_split *split,
                             wgf_error *error) {
    *split = (wgf_split){.pieces = 1};
    for (uint32_t cut = 1; cut < WGF_MAX_AXES; cut++)
        split->lengths[cut] = problem->axes[cut].total;

    for (;;) {
        wgf_problem first = wgf_split_piece(problem, split, 0);
        uint32_t slot = first_misfit(problem, &first, views, caps);
        if (slot == WGF_MAX_SLOTS) return WGF_OK;
        uint32_t cut = outer_axis(problem, &first.tensors[slot], split);
        split->lengths[cut] = halve(split->lengths[cut], problem->axes[cut].grain);
        split->pieces = count_pieces(problem, split);
        if (cut == 0 || split->pieces > MAX_PIECES) {
            return wgf_fail(error, WGF_UNSUPPORTED,
                            "%s: %s spans %" PRIu64 " bytes, and cannot be split to fit this device's "
                            "maxStorageBufferBindingSize of %" PRIu64,
                            problem->op->name, problem->op->slots[slot].name,
                            wgf_tensor_span_bytes(&problem->tensors[slot]), wgf_binding_limit(caps));
        }
    }
}
