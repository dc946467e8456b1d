// Turns rows of ggml's quantized blocks into floats.
#ifndef WGFLASH_OPS_DECODE_BLOCKS_H
#define WGFLASH_OPS_DECODE_BLOCKS_H

#include <wgflash/blocks.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_DECODE_BLOCKS = 19 };

enum {
    WGF_DECODE_BLOCKS_BLOCKS, // u8 [rows, bytes of a row]
    WGF_DECODE_BLOCKS_OUT,    // [rows, columns]
};

typedef struct wgf_decode_blocks_desc {
    wgf_desc base;
    uint32_t format;        // a wgf_block_format, from Q4_0 to Q6_K
    uint32_t out_dtype;     // 0: WGF_F32
    uint32_t rows, columns; // a row has whole blocks
    uint64_t blocks_strides[2], out_strides[2];
} wgf_decode_blocks_desc;

#define WGF_DECODE_BLOCKS(...)                                                                                         \
    (&(wgf_decode_blocks_desc){.base = {sizeof(wgf_decode_blocks_desc), WGF_OP_DECODE_BLOCKS}, __VA_ARGS__}.base)

#endif
