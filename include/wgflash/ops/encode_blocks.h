// Quantizes rows of floats into ggml's blocks, with the bytes that its reference encoders give.
#ifndef WGFLASH_OPS_ENCODE_BLOCKS_H
#define WGFLASH_OPS_ENCODE_BLOCKS_H

#include <wgflash/blocks.h>
#include <wgflash/wgflash.h>

enum { WGF_OP_ENCODE_BLOCKS = 18 };

enum {
    WGF_ENCODE_BLOCKS_X,   // [rows, columns]
    WGF_ENCODE_BLOCKS_OUT, // u8 [rows, bytes of a row]
};

typedef struct wgf_encode_blocks_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16, of X
    uint32_t format;        // WGF_BLOCKS_Q4_0, Q5_0, Q8_0 or MXFP4
    uint32_t rows, columns; // columns is a multiple of 32
    uint64_t x_strides[2], out_strides[2];
} wgf_encode_blocks_desc;

#define WGF_ENCODE_BLOCKS(...)                                                                                         \
    (&(wgf_encode_blocks_desc){.base = {sizeof(wgf_encode_blocks_desc), WGF_OP_ENCODE_BLOCKS}, __VA_ARGS__}.base)

#endif
