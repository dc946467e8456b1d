#include "kernel/tensor.h"

#include "base/sizes.h"

const char *const wgf_dtype_names[] = {"",         "f32",  "f16",      "bf16", "i32",  "u8", "i8",
                                       "u16",      "i16",  "u4",       "i4",   "u2",   "i2", "e4m3fn",
                                       "e4m3fnuz", "e5m2", "e5m2fnuz", "e2m1", "e8m0", NULL};

uint32_t wgf_dtype_bits(uint32_t dtype) {
    switch (dtype) {
    case WGF_U2:
    case WGF_I2: return 2;
    case WGF_U4:
    case WGF_I4:
    case WGF_E2M1: return 4;
    case WGF_F16:
    case WGF_BF16:
    case WGF_U16:
    case WGF_I16: return 16;
    default: return dtype <= WGF_I32 ? 32 : 8;
    }
}

uint32_t wgf_dtype_bytes(uint32_t dtype) {
    return (wgf_dtype_bits(dtype) + 7) / 8;
}

uint64_t wgf_elements_bytes(uint32_t dtype, uint64_t count) {
    uint64_t bits = wgf_mul_sat(count, wgf_dtype_bits(dtype));
    return bits == UINT64_MAX ? UINT64_MAX : wgf_ceil_div(bits, 8);
}

uint64_t wgf_tensor_elements(const wgf_tensor *tensor) {
    uint64_t elements = tensor->dtype != 0;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        elements = wgf_mul_sat(elements, tensor->shape[axis]);
    return elements;
}

uint64_t wgf_tensor_span_bytes(const wgf_tensor *tensor) {
    if (wgf_tensor_elements(tensor) == 0) return 0;
    uint64_t span = 1;
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        span = wgf_add_sat(span, wgf_mul_sat(tensor->shape[axis] - 1, tensor->strides[axis]));
    return wgf_elements_bytes(tensor->dtype, span);
}

uint64_t wgf_tensor_index(const wgf_tensor *tensor, uint64_t i0, uint64_t i1, uint64_t i2, uint64_t i3) {
    const uint64_t indices[WGF_MAX_RANK] = {i0, i1, i2, i3};
    uint64_t index = tensor->offset;
    for (uint32_t axis = 0; axis < tensor->rank && axis < WGF_MAX_RANK; axis++)
        index += indices[axis] * tensor->strides[axis];
    return index;
}

wgf_tensor wgf_tensor_slice(wgf_tensor tensor, uint32_t axis, uint64_t first, uint64_t count) {
    tensor.offset += first * tensor.strides[axis];
    tensor.shape[axis] = count;
    return tensor;
}

wgf_tensor wgf_tensor_swap(wgf_tensor tensor, uint32_t axis, uint32_t other) {
    wgf_tensor swapped = tensor;
    swapped.shape[axis] = tensor.shape[other];
    swapped.shape[other] = tensor.shape[axis];
    swapped.strides[axis] = tensor.strides[other];
    swapped.strides[other] = tensor.strides[axis];
    swapped.follows[axis] = tensor.follows[other];
    swapped.follows[other] = tensor.follows[axis];
    return swapped;
}

bool wgf_tensor_is_nested(const wgf_tensor *tensor) {
    if (wgf_tensor_elements(tensor) == 0) return true;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        uint64_t inner_span = 1;
        for (uint32_t other = 0; other < tensor->rank; other++) {
            if (other == axis || tensor->strides[other] > tensor->strides[axis]) continue;
            inner_span = wgf_add_sat(inner_span, wgf_mul_sat(tensor->shape[other] - 1, tensor->strides[other]));
        }
        if (tensor->shape[axis] > 1 && tensor->strides[axis] < inner_span) return false;
    }
    return true;
}

bool wgf_tensor_same_layout(const wgf_tensor *a, const wgf_tensor *b) {
    if (a->dtype != b->dtype || a->rank != b->rank || a->offset != b->offset) return false;
    for (uint32_t axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[axis]) return false;
        if (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]) return false;
    }
    return true;
}
