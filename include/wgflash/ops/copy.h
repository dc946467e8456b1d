// Copies a tensor bit for bit, from one set of strides to another. To transpose, permute X's strides. To slice, start
// X's view at the first element wanted. To concatenate, copy each part to its place, with the whole's strides for OUT.
#ifndef WGFLASH_OPS_COPY_H
#define WGFLASH_OPS_COPY_H

#include <wgflash/wgflash.h>

enum { WGF_OP_COPY = 6 };

// Both are [rows, columns]; or [batch, planes, rows, columns], if batch or planes is given.
enum { WGF_COPY_X, WGF_COPY_OUT };

typedef struct wgf_copy_desc {
    wgf_desc base;
    uint32_t dtype; // any of 8 bits or more
    uint32_t rows, columns;
    uint32_t reserved;                                 // 0
    uint64_t x_strides[2], out_strides[2];             // of rows and columns
    uint32_t batch, planes;                            // 0: one; WGF_EMPTY: none
    uint64_t x_outer_strides[2], out_outer_strides[2]; // of batch and planes
} wgf_copy_desc;

#define WGF_COPY(...) (&(wgf_copy_desc){.base = {sizeof(wgf_copy_desc), WGF_OP_COPY}, __VA_ARGS__}.base)

#endif
