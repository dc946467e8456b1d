// Embedding look-up: out[i] = table[ids[i]]. An id outside the table is clamped to its first or last row.
#ifndef WGFLASH_OPS_GATHER_H
#define WGFLASH_OPS_GATHER_H

#include <wgflash/blocks.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_GATHER = 4 };

enum {
    WGF_GATHER_TABLE,     // [table_rows, columns]; with a table_format, u8 [table_rows, bytes of a row]
    WGF_GATHER_IDS,       // i32 [rows]
    WGF_GATHER_OUT,       // [rows, columns]
    WGF_GATHER_LIVE_ROWS, // i32 [1], read at each run: rows of OUT from this one on are left alone
    // The UINT formats have these too, with ceil(columns / block_size) blocks:
    WGF_GATHER_SCALES,      // [table_rows, blocks]
    WGF_GATHER_ZERO_POINTS, // the same; or u8, each row packed as the codes are. If absent, half of the codes' range
};

typedef struct wgf_gather_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of SCALES, and of TABLE unless that is quantized
    uint32_t out_dtype; // 0: dtype
    uint32_t table_rows, rows, columns;
    uint32_t with_live_rows;
    uint64_t table_strides[2], out_strides[2], ids_strides[1];
    uint32_t table_format; // a wgf_block_format
    uint32_t block_size;   // of a UINT format: a power of two from 16 on. 0: 32
    uint32_t with_zero_points;
    uint32_t zero_points_dtype; // WGF_U8 or dtype. 0: WGF_U8
    uint64_t scales_strides[2], zero_points_strides[2];
} wgf_gather_desc;

#define WGF_GATHER(...) (&(wgf_gather_desc){.base = {sizeof(wgf_gather_desc), WGF_OP_GATHER}, __VA_ARGS__}.base)

#endif
