#include "planner/split.h"

#include <inttypes.h>

enum { MAX_PIECES = 4096 };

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
                if (tensor->follows[i] != cut) continue;
                uint64_t step = tensor->shape[i] / axis->total;
                *tensor = wgf_tensor_slice(*tensor, i, axis->first * step, axis->count * step);
            }
        }
    }
    return piece;
}

// Whether the tensor of every piece fits, given that of the first, which is the largest.
static bool fits(const wgf_tensor *whole, const wgf_tensor *first, wgf_place view, const wgf_caps *caps) {
    uint64_t span = wgf_tensor_span_bytes(first);
    bool moves = span != wgf_tensor_span_bytes(whole);
    uint64_t lead = moves ? caps->storage_alignment : wgf_place_of(view, first).offset % caps->storage_alignment;
    return span == 0 || lead + span <= wgf_binding_limit(caps);
}

// The axis of the problem that can still be cut and spans most of this tensor, or 0.
static uint32_t outer_axis(const wgf_tensor *tensor, const wgf_split *split) {
    uint32_t best = 0;
    uint64_t best_span = 0;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        uint64_t span = (tensor->shape[i] - 1) * tensor->strides[i];
        if (split->lengths[tensor->follows[i]] <= 1 || span <= best_span) continue;
        best = tensor->follows[i];
        best_span = span;
    }
    return best;
}

// Whole runs keep the pieces as well aligned as the problem.
static uint64_t halve(uint64_t length) {
    uint64_t half = wgf_ceil_div(length, 2);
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

    wgf_problem first = *problem;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        const wgf_tensor *whole = &problem->tensors[slot];
        while (!fits(whole, &first.tensors[slot], views[whole->slot], caps)) {
            uint32_t cut = outer_axis(&first.tensors[slot], split);
            split->lengths[cut] = halve(split->lengths[cut]);
            split->pieces = count_pieces(problem, split);
            if (cut == 0 || split->pieces > MAX_PIECES) {
                return wgf_fail(error, WGF_UNSUPPORTED,
                                "%s: %s spans %" PRIu64 " bytes, and cannot be split to fit this device's "
                                "maxStorageBufferBindingSize of %" PRIu64,
                                problem->op->name, problem->op->slots[slot].name, wgf_tensor_span_bytes(whole),
                                wgf_binding_limit(caps));
            }
            first = wgf_split_piece(problem, split, 0);
        }
    }
    return WGF_OK;
}
