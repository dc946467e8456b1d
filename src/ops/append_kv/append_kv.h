// What append_kv's files share.
#ifndef WGF_OPS_APPEND_KV_APPEND_KV_H
#define WGF_OPS_APPEND_KV_APPEND_KV_H

#include "ops/cache/cache.h"

#include <wgflash/ops/append_kv.h>

enum { WGF_APPEND_KV_AXIS_BATCH = 1, WGF_APPEND_KV_AXIS_TOKENS, WGF_APPEND_KV_AXIS_KV_HEADS, WGF_APPEND_KV_AXIS_PAGES };

static inline wgf_pages wgf_append_kv_pages(const wgf_append_kv_desc *d) {
    return WGF_PAGES_OF(d, WGF_APPEND_KV_KV_LENGTHS, d->max_seqs ? d->max_seqs : d->batch);
}

// The cache in the slot K or V.
wgf_stored wgf_append_kv_stored(const wgf_append_kv_desc *d, uint32_t slot);

static inline bool wgf_append_kv_chooses_scales(const wgf_stored *stored) {
    return stored->scales_slot >= WGF_APPEND_KV_K_SCALES_OUT;
}

extern const wgf_variant wgf_append_kv_plain;

#endif
