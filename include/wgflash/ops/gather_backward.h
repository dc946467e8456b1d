// The gradient of an embedding look-up: d_table[t] = the sum of d_out[i] over every i whose id is t. Ids are clamped as
// in gather. The sums are in f32 and in a fixed order, so every run gives the same bits.
#ifndef WGFLASH_OPS_GATHER_BACKWARD_H
#define WGFLASH_OPS_GATHER_BACKWARD_H

#include <wgflash/wgflash.h>

enum { WGF_OP_GATHER_BACKWARD = 26 };

enum {
    WGF_GATHER_BACKWARD_D_OUT,   // [rows, columns]
    WGF_GATHER_BACKWARD_IDS,     // i32 [rows]
    WGF_GATHER_BACKWARD_D_TABLE, // f32 [table_rows, columns]: an output
};

typedef struct wgf_gather_backward_desc {
    wgf_desc base;
    uint32_t dtype; // WGF_F32, WGF_F16 or WGF_BF16, of D_OUT
    uint32_t table_rows, rows, columns;
    uint32_t accumulate; // 1: add to what D_TABLE holds, and touch only the rows that an id names. 0: zero the others
    uint32_t reserved;   // 0
    uint64_t d_out_strides[2], ids_strides[1], d_table_strides[2];
} wgf_gather_backward_desc;

#define WGF_GATHER_BACKWARD(...)                                                                                       \
    (&(wgf_gather_backward_desc){.base = {sizeof(wgf_gather_backward_desc), WGF_OP_GATHER_BACKWARD}, __VA_ARGS__}.base)

#endif
