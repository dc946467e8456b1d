// Element types, and how a tensor lies within its view.
#ifndef WGF_KERNEL_TENSOR_H
#define WGF_KERNEL_TENSOR_H

#include <wgflash/wgflash.h>

#include <stdbool.h>

// Shaders move a tensor's last axis in runs of this many elements.
enum { WGF_MAX_RANK = 4, WGF_RUN = 8 };

// The most products that the option f16_runs lets a kernel sum in f16.
enum { WGF_F16_RUN = 32 };

// Indexed by wgf_dtype, with "" for 0, and ended by NULL.
extern const char *const wgf_dtype_names[];

uint32_t wgf_dtype_bits(uint32_t dtype);
uint32_t wgf_dtype_bytes(uint32_t dtype); // rounded up

// What `count` neighbouring elements take. Stops at UINT64_MAX.
uint64_t wgf_elements_bytes(uint32_t dtype, uint64_t count);

// Whether several elements share a byte. Strides still count elements.
static inline bool wgf_dtype_is_packed(uint32_t dtype) {
    return wgf_dtype_bits(dtype) < 8;
}

static inline bool wgf_dtype_is_integer(uint32_t dtype) {
    return dtype >= WGF_I32 && dtype <= WGF_I2;
}

// The floats that kernels compute with, and not those of 8 bits or fewer.
static inline bool wgf_dtype_is_float(uint32_t dtype) {
    return dtype >= WGF_F32 && dtype <= WGF_BF16;
}

typedef struct wgf_tensor {
    uint32_t dtype; // 0: the tensor is absent
    uint32_t slot;  // whose view holds it
    uint32_t rank;
    uint64_t offset; // elements from the view's start
    uint64_t shape[WGF_MAX_RANK];
    uint64_t strides[WGF_MAX_RANK]; // elements; 0 on a broadcast axis
    uint8_t follows[WGF_MAX_RANK];  // the axis of the problem (see problem.h) that cuts each axis, or 0
} wgf_tensor;

// Both stop at UINT64_MAX. The span runs from the first element to just past the last, and is 0 if there is none.
uint64_t wgf_tensor_elements(const wgf_tensor *tensor);
uint64_t wgf_tensor_span_bytes(const wgf_tensor *tensor);

// Elements from the view's start; indices past the rank are ignored.
uint64_t wgf_tensor_index(const wgf_tensor *tensor, uint64_t i0, uint64_t i1, uint64_t i2, uint64_t i3);

wgf_tensor wgf_tensor_slice(wgf_tensor tensor, uint32_t axis, uint64_t first, uint64_t count);
wgf_tensor wgf_tensor_swap(wgf_tensor tensor, uint32_t axis, uint32_t other);

// Whether the strides nest, which proves that no two elements share an address.
bool wgf_tensor_is_nested(const wgf_tensor *tensor);

bool wgf_tensor_same_layout(const wgf_tensor *a, const wgf_tensor *b);

#endif
