// Formats of quantized weights. A tensor in one of them is bytes (WGF_U8): each row is its blocks, end to end.
#ifndef WGFLASH_BLOCKS_H
#define WGFLASH_BLOCKS_H

typedef enum wgf_block_format {
    WGF_BLOCKS_NONE = 0,

    // ggml's, as GGUF files hold them. A block has its own scales, and a row has whole blocks.
    WGF_BLOCKS_Q4_0 = 1,  // 32 values in 18 bytes
    WGF_BLOCKS_Q5_0 = 2,  // 32 in 22
    WGF_BLOCKS_Q8_0 = 3,  // 32 in 34
    WGF_BLOCKS_MXFP4 = 4, // 32 in 17
    WGF_BLOCKS_Q4_K = 5,  // 256 in 144
    WGF_BLOCKS_Q5_K = 6,  // 256 in 176
    WGF_BLOCKS_Q6_K = 7,  // 256 in 210

    // MatMulNBits's, for matmul and gather: unsigned codes of 2, 4 or 8 bits, low bits first, in rows padded to whole
    // blocks. A value is (code - zero point) * scale, and those two are tensors of their own.
    WGF_BLOCKS_UINT2 = 8,
    WGF_BLOCKS_UINT4 = 9,
    WGF_BLOCKS_UINT8 = 10,
} wgf_block_format;

#endif
