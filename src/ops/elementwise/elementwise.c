#include "ops/elementwise/elementwise.h"

#include "base/sizes.h"

#include <string.h>

enum { SHORT_ROW = 256 };

const wgf_slot wgf_x_and_out[] = {{"x", .in_place = 1 << 1}, {"out", .output = true}, {0}};

void wgf_elementwise_axes(wgf_problem *problem) {
    for (uint32_t axis = 0; axis < problem->tensors[0].rank; axis++) {
        wgf_problem_axis(problem, axis + 1, problem->tensors[0].shape[axis]);
        for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++)
            problem->tensors[slot].follows[axis] = (uint8_t)(axis + 1);
    }
}

static const wgf_tensor *output_of(const wgf_problem *problem) {
    uint32_t slot = 0;
    while (!problem->op->slots[slot].output)
        slot++;
    return &problem->tensors[slot];
}

// Lists the axes longer than 1, from the least stride to the greatest. Returns their number.
static uint32_t order_axes(const wgf_tensor *tensor, uint32_t order[WGF_MAX_RANK]) {
    uint32_t count = 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (tensor->shape[axis] == 1) continue;
        uint32_t place = count++;
        for (; place > 0 && tensor->strides[order[place - 1]] > tensor->strides[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    return count;
}

// Whether, in every tensor, a step along `outer` lands just past the end of `inner`.
static bool continues(const wgf_problem *problem, uint32_t inner, uint32_t outer) {
    for (const wgf_tensor *tensor = problem->tensors; tensor < problem->tensors + WGF_MAX_SLOTS; tensor++) {
        if (tensor->dtype && tensor->strides[outer] != tensor->strides[inner] * tensor->shape[inner]) return false;
    }
    return true;
}

wgf_folded wgf_elementwise_fold(const wgf_problem *problem) {
    const wgf_tensor *out = output_of(problem);
    wgf_folded folded = {.shape = {1, 1, 1, 1}};
    memcpy(folded.tensors, problem->tensors, sizeof folded.tensors);

    uint32_t order[WGF_MAX_RANK], count = order_axes(out, order), target = WGF_MAX_RANK;
    for (uint32_t i = 0; i < count; i++) {
        if (i == 0 || !continues(problem, order[i - 1], order[i])) {
            target--;
            for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++)
                folded.tensors[slot].strides[target] = problem->tensors[slot].strides[order[i]];
        }
        folded.shape[target] *= out->shape[order[i]];
    }
    for (wgf_tensor *tensor = folded.tensors; tensor < folded.tensors + WGF_MAX_SLOTS; tensor++) {
        tensor->rank = WGF_MAX_RANK;
        memcpy(tensor->shape, folded.shape, sizeof folded.shape);
    }
    return folded;
}

wgf_launch *wgf_elementwise_grid(wgf_launches *launches, const char *shader, const wgf_folded *folded, uint64_t down,
                                 uint64_t across, uint32_t units_per_workgroup) {
    uint64_t units = folded->shape[WGF_BATCH_AXIS] * folded->shape[WGF_PLANE_AXIS] * down * across;
    uint32_t threads = launches->job->knobs[WGF_THREADS];
    wgf_launch *launch = wgf_launch_add(launches, shader, wgf_ceil_div(units, units_per_workgroup), threads);
    for (uint32_t slot = 0; slot < launch->operand_count; slot++)
        launch->operands[slot].tensor = folded->tensors[slot];
    // The shaders store 16-bit elements in pairs, which a binding of f16 would not allow.
    launch->bit_exact = true;
    wgf_launch_u32(launch, "units", units);
    wgf_launch_u32(launch, "planes", folded->shape[WGF_PLANE_AXIS]);
    wgf_launch_u32(launch, "down", down);
    wgf_launch_u32(launch, "across", across);
    wgf_launch_u32(launch, "columns", folded->shape[WGF_COLUMN_AXIS]);
    return launch;
}

static bool has_rows_end_to_end(const wgf_tensor *tensor) {
    return tensor->strides[WGF_ROW_AXIS] == tensor->shape[WGF_COLUMN_AXIS] * tensor->strides[WGF_COLUMN_AXIS];
}

// Short, ragged rows would waste much of each share, and end in halves of words. If the output's lie end to end, this
// makes one row of each plane, in every tensor that allows it. Returns the bits of the slots that keep their rows.
static uint32_t join_short_rows(wgf_folded *folded, const wgf_tensor *out) {
    uint64_t rows = out->shape[WGF_ROW_AXIS], width = out->shape[WGF_COLUMN_AXIS];
    if (rows == 1 || width % WGF_RUN == 0 || width >= SHORT_ROW || !has_rows_end_to_end(out)) return 0;
    folded->shape[WGF_ROW_AXIS] = 1;
    folded->shape[WGF_COLUMN_AXIS] = rows * width;
    uint32_t wrapping = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        wgf_tensor *tensor = &folded->tensors[slot];
        if (has_rows_end_to_end(tensor))
            memcpy(tensor->shape, folded->shape, sizeof folded->shape);
        else
            wrapping |= 1U << slot;
    }
    return wrapping;
}

wgf_launch *wgf_elementwise_launch(wgf_launches *launches, const char *shader, const wgf_problem *problem) {
    wgf_folded folded = wgf_elementwise_fold(problem);
    wgf_tensor *out = &folded.tensors[output_of(problem)->slot];
    uint64_t width = folded.shape[WGF_COLUMN_AXIS];
    uint32_t wrapping = join_short_rows(&folded, out);
    uint64_t shares = wgf_ceil_div(folded.shape[WGF_COLUMN_AXIS], WGF_RUN);
    wgf_launch *launch = wgf_elementwise_grid(launches, shader, &folded, folded.shape[WGF_ROW_AXIS], shares,
                                              launches->job->knobs[WGF_THREADS]);
    // A run of 32-bit elements takes two stores that each leave gaps, which is slower than storing it by words.
    bool by_words = wgf_dtype_bytes(out->dtype) == 4;
    jinja_value names = jinja_list(launch->arena);
    for (uint32_t slot = 0; slot < launch->operand_count; slot++) {
        bool wraps = wrapping >> slot & 1;
        launch->operands[slot].by_elements = by_words || wraps;
        if (wraps) jinja_append(launch->arena, names, jinja_string(launch->operands[slot].name));
    }
    jinja_set(launch->arena, launch->values, "wrapping", names);
    wgf_launch_u32(launch, "width", width);
    return launch;
}
