// The projection to Q, K and V, and append_kv, in one dispatch. It is for a few tokens, where a dispatch costs more
// than its arithmetic, and slow for many.
//
// Each token's row of X WEIGHTS^T + BIAS is summed in f32 and rounded to dtype. It holds the heads of Q, then those of
// K, then those of V. These go on as append_kv's Q, NEW_K and NEW_V would, except that Q_OUT is written with or without
// tables. With a gain, X is first put through rms_norm.
#ifndef WGFLASH_OPS_PROJECT_KV_H
#define WGFLASH_OPS_PROJECT_KV_H

#include <wgflash/ops/append_kv.h>

enum { WGF_OP_PROJECT_KV = 38 };

// Here `columns` is (heads + kv_heads) * head_dim + kv_heads * value_dim. Those without a comment are append_kv's.
enum {
    WGF_PROJECT_KV_X,       // [B, S, width]. With a gain it is f32, whatever dtype is
    WGF_PROJECT_KV_WEIGHTS, // [columns, width]; with a weights_format, u8 [columns, bytes of a row]
    WGF_PROJECT_KV_K,
    WGF_PROJECT_KV_V,
    WGF_PROJECT_KV_BIAS, // [columns]
    WGF_PROJECT_KV_Q_OUT,
    WGF_PROJECT_KV_COS,
    WGF_PROJECT_KV_SIN,
    WGF_PROJECT_KV_SEQ_STARTS,
    WGF_PROJECT_KV_KV_LENGTHS,
    WGF_PROJECT_KV_PAGE_TABLE,
    WGF_PROJECT_KV_PAGE_STARTS,
    WGF_PROJECT_KV_LAST_PAGE_LENGTHS,
    WGF_PROJECT_KV_K_SCALES,
    WGF_PROJECT_KV_V_SCALES,
    WGF_PROJECT_KV_K_SCALES_OUT,
    WGF_PROJECT_KV_V_SCALES_OUT,
    WGF_PROJECT_KV_GAIN, // f32 [width]
};

// It needs `heads`, and ignores with_q and the strides of the tensors that it lacks.
typedef wgf_append_kv_desc wgf_project_kv_desc;

#define WGF_PROJECT_KV(...)                                                                                            \
    (&(wgf_project_kv_desc){.base = {sizeof(wgf_project_kv_desc), WGF_OP_PROJECT_KV}, __VA_ARGS__}.base)

#endif
