// Pooling: one vector from the token vectors of each sequence. An empty sequence gives zeros.
#ifndef WGFLASH_OPS_POOL_H
#define WGFLASH_OPS_POOL_H

#include <wgflash/wgflash.h>

enum { WGF_OP_POOL = 5 };

enum {
    WGF_POOL_X,          // [max_tokens, columns]
    WGF_POOL_SEQ_STARTS, // i32 [max_seqs + 1], as attention's; clamped to max_tokens
    WGF_POOL_OUT,        // [max_seqs, columns]
};

typedef enum wgf_pooling {
    WGF_POOLING_MEAN = 0,
    WGF_POOLING_FIRST = 1,
    WGF_POOLING_LAST = 2,
    WGF_POOLING_MAX = 3,
    WGF_POOLING_MEAN_SQRT_LENGTH = 4, // the sum over the square root of the length
    WGF_POOLING_WEIGHTED_MEAN = 5,    // token i, counted from 1, has weight i
} wgf_pooling;

typedef struct wgf_pool_desc {
    wgf_desc base;
    uint32_t dtype;     // WGF_F32, WGF_F16 or WGF_BF16, of X
    uint32_t out_dtype; // 0: dtype
    uint32_t max_seqs, max_tokens, columns;
    uint32_t mode;      // a wgf_pooling
    uint32_t normalize; // 1: divide each result by its Euclidean length, or by 1e-12 if that is greater
    uint32_t reserved;  // 0
    uint64_t x_strides[2], out_strides[2], seq_starts_strides[1];
} wgf_pool_desc;

#define WGF_POOL(...) (&(wgf_pool_desc){.base = {sizeof(wgf_pool_desc), WGF_OP_POOL}, __VA_ARGS__}.base)

#endif
