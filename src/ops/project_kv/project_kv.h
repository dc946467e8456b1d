// What project_kv's files share.
#ifndef WGF_OPS_PROJECT_KV_PROJECT_KV_H
#define WGF_OPS_PROJECT_KV_PROJECT_KV_H

#include "ops/append_kv/append_kv.h"

#include <wgflash/ops/project_kv.h>

static inline uint64_t wgf_project_kv_columns(const wgf_project_kv_desc *d) {
    return ((uint64_t)d->heads + d->kv_heads) * d->head_dim + (uint64_t)d->kv_heads * d->value_dim;
}

extern const wgf_variant wgf_project_kv_rows;

#endif
