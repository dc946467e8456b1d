// Copies a tensor bit for bit, from one set of strides to another.
#ifndef WGFLASH_OPS_COPY_H
#define WGFLASH_OPS_COPY_H

#include <wgflash/wgflash.h>

enum { WGF_OP_COPY = 6 };

enum {
    WGF_COPY_X,   // [rows, columns]
    WGF_COPY_OUT, // [rows, columns]
};

typedef struct wgf_copy_desc {
    wgf_desc base;
    uint32_t dtype; // a floating-point type, or WGF_I32
    uint32_t rows, columns;
    uint32_t reserved; // 0
    uint64_t x_strides[2], out_strides[2];
} wgf_copy_desc;

#define WGF_COPY(...) (&(wgf_copy_desc){.base = {sizeof(wgf_copy_desc), WGF_OP_COPY}, __VA_ARGS__}.base)

#endif
