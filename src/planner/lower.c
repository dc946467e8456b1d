#include "planner/lower.h"

#include "ops/registry.h"
#include "planner/specialize.h"
#include "planner/split.h"

#include <wgflash/ops/copy.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// A run of 32-bit words: a copy that starts on a multiple of this keeps the alignment of what it holds.
enum { COPY_UNIT = 4 * WGF_RUN };

// Raises the size needed of one of the list's own buffers.
static wgf_status need_owned(wgf_lowering *lowering, wgf_owner owner, uint64_t bytes, const char *op,
                             wgf_error *error) {
    bytes = wgf_round_up(bytes, COPY_UNIT);
    if (bytes > lowering->caps->max_buffer_bytes) {
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "%s: these views need %" PRIu64
                        " bytes of scratch, beyond this device's maxBufferSize of %" PRIu64,
                        op, bytes, lowering->caps->max_buffer_bytes);
    }
    lowering->owned_bytes[owner] = wgf_max(lowering->owned_bytes[owner], bytes);
    return WGF_OK;
}

static wgf_status lower_word_copy(wgf_lowering *lowering, wgf_place from, wgf_place to, uint64_t bytes,
                                  wgf_error *error) {
    // A desc's sizes have 31 bits, so a long copy goes in parts.
    const uint64_t part_bytes = UINT64_C(1) << 32;
    wgf_status status = WGF_OK;
    for (uint64_t done = 0; done < bytes && status == WGF_OK; done += part_bytes) {
        uint32_t words = (uint32_t)(wgf_min(part_bytes, bytes - done) / 4);
        wgf_problem problem;
        WGF_TRY(
            wgf_problem_init(&problem, &wgf_copy_op, WGF_COPY(.dtype = WGF_I32, .rows = 1, .columns = words), error));
        wgf_place views[WGF_MAX_SLOTS] = {[WGF_COPY_X] = from, [WGF_COPY_OUT] = to};
        views[WGF_COPY_X].offset += done;
        views[WGF_COPY_OUT].offset += done;
        wgf_choice choice;
        wgf_text explanation = {0};
        status = wgf_select(&problem, lowering->caps, (wgf_forced){0}, &choice, &explanation, error);
        if (status == WGF_OK) status = wgf_lower(lowering, &problem, &choice, views, error);
        wgf_text_free(&explanation);
        wgf_problem_free(&problem);
    }
    return status;
}

// Copies `bytes` at *place to the end of the buffer of copies, and moves *place there. Strides and alignment survive.
static wgf_status move_to_copy(wgf_lowering *lowering, wgf_place *place, uint64_t bytes, const char *op,
                               wgf_error *error) {
    wgf_place from = *place;
    from.offset = wgf_round_down(place->offset, COPY_UNIT);
    uint64_t end = wgf_min(wgf_round_up(place->offset + bytes, COPY_UNIT), wgf_round_down(place->buffer_bytes, 4));
    uint64_t start = wgf_round_up(lowering->owned_bytes[WGF_COPIES_BUFFER], lowering->caps->storage_alignment);
    WGF_TRY(need_owned(lowering, WGF_COPIES_BUFFER, start + end - from.offset, op, error));
    wgf_place to = {WGF_COPIES_BUFFER, NULL, start, lowering->owned_bytes[WGF_COPIES_BUFFER]};
    WGF_TRY(lower_word_copy(lowering, from, to, end - from.offset, error));
    to.offset += place->offset - from.offset;
    *place = to;
    return WGF_OK;
}

// The bytes that a tensor takes within each `period`, if all its larger strides are multiples of that; else more.
static uint64_t bytes_within(wgf_tensor tensor, uint64_t period) {
    for (uint32_t axis = 0; axis < tensor.rank; axis++) {
        if (tensor.strides[axis] * wgf_dtype_bytes(tensor.dtype) % period == 0) tensor.shape[axis] = 1;
    }
    return wgf_tensor_span_bytes(&tensor);
}

// False if the two are sure to share no byte: they lie apart, or interleave as the columns of one matrix do.
static bool may_overlap(const wgf_problem *problem, const wgf_place *views, uint32_t slot, uint32_t other) {
    const wgf_tensor *a = &problem->stored[slot];
    const wgf_tensor *b = &problem->stored[other];
    uint64_t a_start = views[slot].offset;
    uint64_t b_start = views[other].offset;
    if (slot == other || wgf_tensor_elements(a) == 0 || wgf_tensor_elements(b) == 0) return false;
    if (!wgf_same_buffer(&views[slot], &views[other])) return false;
    if (a_start + wgf_tensor_span_bytes(a) <= b_start || b_start + wgf_tensor_span_bytes(b) <= a_start) return false;
    if (wgf_dtype_is_packed(a->dtype) || wgf_dtype_is_packed(b->dtype)) return true;
    for (uint32_t axis = 0; axis < b->rank; axis++) {
        uint64_t period = b->strides[axis] * wgf_dtype_bytes(b->dtype);
        if (period == 0 || b->shape[axis] == 1) continue;
        uint64_t gap = (b_start % period + period - a_start % period) % period;
        if (bytes_within(*a, period) <= gap && gap + bytes_within(*b, period) <= period) return false;
    }
    return true;
}

// Makes every input safe from the outputs, by copying those that the kernel might overwrite before it has read them.
static wgf_status resolve_overlaps(wgf_lowering *lowering, const wgf_problem *problem, wgf_place *views,
                                   wgf_error *error) {
    const wgf_slot *slots = problem->op->slots;
    for (uint32_t out = 0; slots[out].name; out++) {
        for (uint32_t slot = 0; slots[out].output && slots[slot].name; slot++) {
            if (!may_overlap(problem, views, slot, out)) continue;
            const wgf_tensor *tensor = &problem->stored[slot];
            if (slots[slot].output) {
                return wgf_invalid(problem, error, "the outputs %s and %s overlap, at offsets %" PRIu64 " and %" PRIu64,
                                   slots[out].name, slots[slot].name, views[out].offset, views[slot].offset);
            }
            bool may_share = (slots[slot].in_place >> out) & 1;
            bool same_start = views[slot].offset == views[out].offset;
            if (may_share && same_start && wgf_tensor_same_layout(tensor, &problem->stored[out])) continue;
            WGF_TRY(move_to_copy(lowering, &views[slot], wgf_tensor_span_bytes(tensor), problem->op->name, error));
        }
    }
    return WGF_OK;
}

static wgf_status bind_launch(wgf_lowering *lowering, const wgf_launch *launch, const wgf_place *views, const char *op,
                              wgf_bindings *bindings, wgf_error *error) {
    const wgf_caps *caps = lowering->caps;
    wgf_place places[WGF_MAX_OPERANDS];
    for (uint32_t i = 0; i < launch->operand_count; i++)
        places[i] = wgf_place_of(views[launch->operands[i].tensor.slot], &launch->operands[i].tensor);
    for (;;) {
        uint32_t culprit = 0;
        switch (wgf_bind(launch, places, caps, bindings, &culprit)) {
        case WGF_BOUND: return WGF_OK;
        case WGF_BIND_AFTER_COPY:
            WGF_TRY(move_to_copy(lowering, &places[culprit], wgf_tensor_span_bytes(&launch->operands[culprit].tensor),
                                 op, error));
            break;
        case WGF_BIND_TOO_LARGE:
            return wgf_fail(error, WGF_UNSUPPORTED,
                            "%s: %s needs a binding beyond this device's maxStorageBufferBindingSize of %" PRIu64, op,
                            launch->operands[culprit].name, wgf_binding_limit(caps));
        case WGF_BIND_TOO_MANY:
            return wgf_fail(error, WGF_UNSUPPORTED,
                            "%s: its tensors exceed this device's maxStorageBuffersPerShaderStage of %" PRIu32, op,
                            caps->max_storage_buffers);
        }
    }
}

// Into how many dispatches a launch is cut.
static uint64_t count_slices(const wgf_launch *launch, uint64_t most_operations) {
    if (most_operations == 0 || launch->workgroup_operations == 0) return 1;
    return wgf_ceil_div(launch->workgroups, wgf_max(most_operations / launch->workgroup_operations, 1));
}

wgf_status wgf_lower_launch(wgf_lowering *lowering, const wgf_launch *launch, const wgf_place *views, const char *op,
                            wgf_error *error) {
    if (launch->workgroups == 0) return WGF_OK;
    if (launch->workgroups > INT32_MAX) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s: it needs %" PRIu64 " workgroups, and the limit is 2^31 - 1", op,
                        launch->workgroups);
    }
    uint64_t slices = count_slices(launch, lowering->most_operations);
    wgf_dispatch dispatch = {.is_sliced = slices > 1};
    WGF_TRY(bind_launch(lowering, launch, views, op, &dispatch.bindings, error));
    wgf_status status = wgf_dispatch_render(&dispatch, launch, lowering->templates, error);
    for (uint64_t slice = 0; slice < slices && status == WGF_OK; slice++) {
        uint64_t first = launch->workgroups * slice / slices, end = launch->workgroups * (slice + 1) / slices;
        wgf_dispatch_aim(&dispatch, launch, lowering->caps, first, end - first);
        if (lowering->specializes && slices == 1) status = wgf_dispatch_specialize(&dispatch, launch, error);
        if (status == WGF_OK) status = lowering->emit(&dispatch, lowering->user, error);
    }
    wgf_text_free(&dispatch.wgsl);
    return status;
}

static wgf_status lower_piece(wgf_lowering *lowering, const wgf_problem *piece, const wgf_choice *choice,
                              wgf_place *views, wgf_error *error) {
    wgf_job job = {.problem = piece, .caps = lowering->caps};
    memcpy(job.knobs, choice->knobs, sizeof job.knobs);
    wgf_launches launches = {.variant = choice->variant, .job = &job};
    choice->variant->build(&job, &launches);

    const char *op = piece->op->name;
    wgf_status status = need_owned(lowering, WGF_SCRATCH_BUFFER, launches.scratch_bytes, op, error);
    views[WGF_SCRATCH_SLOT] = (wgf_place){WGF_SCRATCH_BUFFER, NULL, 0, lowering->owned_bytes[WGF_SCRATCH_BUFFER]};
    for (uint32_t i = 0; i < launches.count && status == WGF_OK; i++)
        status = wgf_lower_launch(lowering, &launches.items[i], views, op, error);
    wgf_arena_free(&launches.arena);
    return status;
}

static bool writes_nothing(const wgf_problem *problem) {
    for (uint32_t slot = 0; problem->op->slots[slot].name; slot++) {
        if (problem->op->slots[slot].output && wgf_tensor_elements(&problem->stored[slot]) > 0) return false;
    }
    return true;
}

wgf_status wgf_lower(wgf_lowering *lowering, const wgf_problem *problem, const wgf_choice *choice,
                     const wgf_place *views, wgf_error *error) {
    if (writes_nothing(problem)) return WGF_OK;
    wgf_place places[WGF_SCRATCH_SLOT + 1] = {0};
    memcpy(places, views, WGF_MAX_SLOTS * sizeof *views);
    WGF_TRY(resolve_overlaps(lowering, problem, places, error));

    wgf_split split;
    WGF_TRY(wgf_split_problem(problem, places, lowering->caps, &split, error));
    for (uint64_t number = 0; number < split.pieces; number++) {
        wgf_problem piece = wgf_split_piece(problem, &split, number);
        WGF_TRY(lower_piece(lowering, &piece, choice, places, error));
    }
    return WGF_OK;
}
