// An operator on two tensors, or on a tensor and a number, element by element: out = a (kind) b, computed in f32.
#ifndef WGFLASH_OPS_BINARY_H
#define WGFLASH_OPS_BINARY_H

#include <wgflash/wgflash.h>

enum { WGF_OP_BINARY = 10 };

// All are [batch, planes, rows, columns]. To repeat an operand along an axis, make that stride WGF_BROADCAST.
enum { WGF_BINARY_A, WGF_BINARY_B, WGF_BINARY_OUT };

typedef enum wgf_binary_kind {
    WGF_BINARY_ADD = 0,
    WGF_BINARY_SUB = 1,
    WGF_BINARY_MUL = 2,
    WGF_BINARY_DIV = 3,
    WGF_BINARY_SQUARED_DIFFERENCE = 4,
    WGF_BINARY_MAX = 5, // NaN if either is, as for MIN and ATAN2
    WGF_BINARY_MIN = 6,
    WGF_BINARY_ATAN2 = 7,
    WGF_BINARY_FLOOR_DIV = 8,
    WGF_BINARY_MOD = 9, // with the sign of b; NaN if b is 0
    WGF_BINARY_POW = 10,
    WGF_BINARY_EQUAL = 11, // comparisons give 1 or 0, and with a NaN only NOT_EQUAL gives 1
    WGF_BINARY_NOT_EQUAL = 12,
    WGF_BINARY_GREATER = 13,
    WGF_BINARY_GREATER_EQUAL = 14,
    WGF_BINARY_LESS = 15,
    WGF_BINARY_LESS_EQUAL = 16,
    WGF_BINARY_LOGICAL_AND = 17, // an operand is true if it is at least 1
    WGF_BINARY_LOGICAL_OR = 18,
    WGF_BINARY_PRELU = 19,   // a b if a < 0, else a
    WGF_BINARY_ELU_DER = 20, // a if b >= 0, else a (b + 1)
} wgf_binary_kind;

typedef struct wgf_binary_desc {
    wgf_desc base;
    uint32_t dtype;              // WGF_F32, WGF_F16 or WGF_BF16, of A
    uint32_t b_dtype, out_dtype; // 0: dtype
    uint32_t kind;               // a wgf_binary_kind
    uint32_t batch, planes;      // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    uint32_t with_scalar; // there is no B, and `scalar` takes its place
    float scalar;
    uint64_t a_strides[4], b_strides[4], out_strides[4];
} wgf_binary_desc;

#define WGF_BINARY(...) (&(wgf_binary_desc){.base = {sizeof(wgf_binary_desc), WGF_OP_BINARY}, __VA_ARGS__}.base)

#endif
