// What attention's variants share. They see Q, K, V and OUT as [batch, token, head, channel], however these are stored.
#ifndef WGF_OPS_ATTENTION_ATTENTION_H
#define WGF_OPS_ATTENTION_ATTENTION_H

#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/launch.h"

#include <wgflash/ops/attention.h>

extern const wgf_variant wgf_attention_matrix, wgf_attention_tiled, wgf_attention_plain;

// The axes along which a problem can be cut. Heads go in whole groups, one for each key head.
enum { WGF_ATTENTION_AXIS_BATCH = 1, WGF_ATTENTION_AXIS_KV_HEADS, WGF_ATTENTION_AXIS_QUERIES };

// What a workgroup takes: query rows of one head, with both head sizes padded to what the kernel computes in.
typedef struct wgf_attention_tile {
    uint32_t rows, head_dim, value_dim;
} wgf_attention_tile;

// Adds a launch with a workgroup for each tile, and all that common.wgsl.jinja reads.
wgf_launch *wgf_attention_launch(const wgf_job *job, wgf_launches *launches, const char *shader, uint32_t threads,
                                 wgf_attention_tile tile);

#endif
