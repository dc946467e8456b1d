#include "ops/linear/linear.h"

#include "base/sizes.h"
#include "kernel/simple.h"

enum {
    BULK_MULTIPLE = 16,   // elements that make whole units, and whole words, of every type
    LEAST_FOR_TWO = 4096, // with fewer elements than this, a second launch costs more than units save
};

// How many elements the launch by units takes.
static uint64_t count_bulk(const wgf_problem *piece) {
    const wgf_tensor *quantized = &piece->tensors[wgf_linear_quantized_slot(piece)];
    uint64_t count = wgf_tensor_elements(quantized);
    bool is_flat = wgf_linear_is_dense(&piece->tensors[WGF_LINEAR_X]) &&
                   wgf_linear_is_dense(&piece->tensors[WGF_LINEAR_OUT]) &&
                   wgf_linear_is_dense(&piece->stored[WGF_LINEAR_SCALE]) &&
                   wgf_linear_is_dense(&piece->stored[WGF_LINEAR_ZERO_POINT]) &&
                   quantized->offset * wgf_dtype_bits(quantized->dtype) % 8 == 0;
    if (!is_flat || (count < LEAST_FOR_TWO && count % BULK_MULTIPLE != 0)) return 0;
    return wgf_round_down(count, BULK_MULTIPLE);
}

// Makes an operand one row of `dtype` over all that it spans. Returns how many of its old elements precede it in its
// first byte.
static uint64_t view_span(wgf_launch *launch, uint32_t slot, uint32_t dtype) {
    wgf_tensor *tensor = &launch->operands[slot].tensor;
    uint64_t bits = wgf_dtype_bits(tensor->dtype), new_bits = wgf_dtype_bits(dtype), first = tensor->offset;
    uint64_t end = wgf_tensor_index(tensor, tensor->shape[0] - 1, tensor->shape[1] - 1, tensor->shape[2] - 1, 0) + 1;
    *tensor = (wgf_tensor){.dtype = dtype, .slot = slot, .rank = 1, .offset = first * bits / new_bits, .strides = {1}};
    tensor->shape[0] = wgf_ceil_div(end * bits, new_bits) - tensor->offset;
    return first * bits % 8 / bits;
}

static void add_strides(wgf_launch *launch, const char *const names[3], const wgf_tensor *tensor) {
    for (uint32_t axis = 0; axis < 3; axis++)
        wgf_launch_u32(launch, names[axis], tensor->shape[axis] > 1 ? tensor->strides[axis] : 0);
}

static wgf_launch *add_launch(wgf_launches *launches, const char *shader, uint64_t invocations) {
    static const char *const scale_strides[] = {"scale_outer", "scale_block", "scale_inner"};
    const wgf_problem *piece = launches->job->problem;
    const wgf_linear_desc *d = piece->desc;
    uint32_t threads = launches->job->knobs[WGF_THREADS];
    uint32_t format = piece->tensors[wgf_linear_quantized_slot(piece)].dtype;
    wgf_launch *launch = wgf_launch_add(launches, shader, wgf_ceil_div(invocations, threads), threads);
    wgf_launch_name(launch, "format", wgf_dtype_names[format]);
    wgf_launch_int(launch, "bits", wgf_dtype_bits(format));
    wgf_launch_flag(launch, "is_integer", wgf_dtype_is_integer(format));
    wgf_launch_name(launch, "dtype", wgf_dtype_names[d->dtype]);
    wgf_launch_name(launch, "scale_dtype", wgf_dtype_names[d->scale_dtype]);
    wgf_launch_name(launch, "out_dtype", wgf_dtype_names[d->out_dtype]);
    wgf_launch_name(launch, "precision", wgf_dtype_names[d->precision]);
    wgf_launch_u32(launch, "unsaturated", d->unsaturated);

    wgf_launch_u32(launch, "channels", piece->axes[WGF_LINEAR_CHANNELS].count);
    wgf_launch_u32(launch, "inner", piece->axes[WGF_LINEAR_INNER].count);
    wgf_launch_u32(launch, "block_size", wgf_max(d->block_size, 1));
    // A piece may start within a block, which is then the first of its scales.
    wgf_launch_u32(launch, "first_channel", d->block_size ? piece->axes[WGF_LINEAR_CHANNELS].first % d->block_size : 0);
    add_strides(launch, scale_strides, &piece->tensors[WGF_LINEAR_SCALE]);
    view_span(launch, WGF_LINEAR_SCALE, d->scale_dtype == WGF_E8M0 ? WGF_U8 : d->scale_dtype);
    if (d->with_zero_point)
        wgf_launch_u32(launch, "zero_point_phase", view_span(launch, WGF_LINEAR_ZERO_POINT, WGF_U8));
    return launch;
}

void wgf_linear_flatten(wgf_launch *launch, const wgf_problem *piece, uint32_t slot, uint32_t dtype,
                        uint32_t row_bytes) {
    uint64_t rows = wgf_elements_bytes(piece->tensors[slot].dtype, count_bulk(piece)) / row_bytes;
    uint32_t columns = row_bytes / wgf_dtype_bytes(dtype);
    view_span(launch, slot, dtype);
    wgf_operand *operand = &launch->operands[slot];
    operand->tensor = (wgf_tensor){dtype, slot, 2, operand->tensor.offset, {rows, columns}, {columns, 1}, {0}};
    operand->by_elements = false;
}

wgf_launch *wgf_linear_launch_units(wgf_launches *launches, const char *shader, uint32_t lanes,
                                    uint32_t units_a_thread) {
    const wgf_problem *piece = launches->job->problem;
    const wgf_linear_desc *d = piece->desc;
    uint64_t units = count_bulk(piece) / lanes;
    if (units == 0) return NULL;
    wgf_launch *launch = add_launch(launches, shader, wgf_ceil_div(units, units_a_thread));
    wgf_linear_flatten(launch, piece, wgf_linear_quantized_slot(piece), WGF_U8, 4);
    wgf_launch_u32(launch, "units", units);
    wgf_launch_int(launch, "lanes", lanes);

    const wgf_axis *channels = &piece->axes[WGF_LINEAR_CHANNELS], *inner = &piece->axes[WGF_LINEAR_INNER];
    bool varies = d->scaling != WGF_SCALING_PER_TENSOR, last_axis = varies && inner->total == 1;
    bool whole_units = last_axis
                           ? channels->count % lanes == 0 && channels->first % lanes == 0 && d->block_size % lanes == 0
                           : inner->count % lanes == 0;
    wgf_launch_flag(launch, "varies", varies);
    wgf_launch_flag(launch, "blocked", d->scaling == WGF_SCALING_BLOCKED);
    wgf_launch_flag(launch, "last_axis", last_axis);
    wgf_launch_flag(launch, "straddles", varies && !whole_units);
    return launch;
}

wgf_launch *wgf_linear_launch_elements(wgf_launches *launches, const char *shader) {
    static const char *const code_strides[] = {"code_outer", "code_channel", "code_inner"};
    static const char *const zero_strides[] = {"zero_outer", "zero_block", "zero_inner"};
    const wgf_problem *piece = launches->job->problem;
    uint32_t slot = wgf_linear_quantized_slot(piece);
    uint64_t first = count_bulk(piece), end = wgf_tensor_elements(&piece->tensors[slot]);
    if (first == end) return NULL;
    wgf_launch *launch = add_launch(launches, shader, end - first);
    wgf_launch_u32(launch, "first", first);
    wgf_launch_u32(launch, "end", end);
    wgf_launch_u32(launch, "code_phase", view_span(launch, slot, WGF_U8));
    add_strides(launch, code_strides, &piece->tensors[slot]);
    add_strides(launch, zero_strides, &piece->tensors[WGF_LINEAR_ZERO_POINT]);
    return launch;
}
