// Dropout: out = x * z + residual. Each element has a random byte; z is 1 / (1 - probability) if that byte is at most
// floor(255 (1 - probability)), and else 0. The byte depends only on the random state and the element's four indices,
// exactly as in attention's dropout. So the gradient is the same operator on d_out, with the same state and no
// residual.
#ifndef WGFLASH_OPS_DROPOUT_H
#define WGFLASH_OPS_DROPOUT_H

#include <wgflash/wgflash.h>

enum { WGF_OP_DROPOUT = 36 };

// OUT may take the place of X or RESIDUAL.
enum {
    WGF_DROPOUT_X,        // [batch, planes, rows, columns]
    WGF_DROPOUT_OUT,      // the same shape
    WGF_DROPOUT_RANDOM,   // i32 [4], read at each run: the seed's low and high words, then the offset's
    WGF_DROPOUT_RESIDUAL, // of OUT's shape and type
    WGF_DROPOUT_BYTES,    // u8, of the same shape: an output that receives the random bytes
};

typedef struct wgf_dropout_desc {
    wgf_desc base;
    uint32_t dtype;         // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t out_dtype;     // 0: dtype
    uint32_t batch, planes; // 0: one; WGF_EMPTY: none
    uint32_t rows, columns;
    float probability; // from 0 up to, but not including, 1
    // Added to RANDOM's offset, so that one state serves many layers. A run uses 64 * batch * planes offsets.
    uint32_t offset;
    uint32_t with_residual, with_bytes;
    uint64_t x_strides[4], out_strides[4], residual_strides[4], bytes_strides[4];
} wgf_dropout_desc;

#define WGF_DROPOUT(...) (&(wgf_dropout_desc){.base = {sizeof(wgf_dropout_desc), WGF_OP_DROPOUT}, __VA_ARGS__}.base)

#endif
