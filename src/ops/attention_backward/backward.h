// What the variants of attention's backward pass share. Each has one shader, which runs as two passes: see
// common.wgsl.jinja.
#ifndef WGF_OPS_ATTENTION_BACKWARD_BACKWARD_H
#define WGF_OPS_ATTENTION_BACKWARD_BACKWARD_H

#include "ops/attention/attention.h"

#include <wgflash/ops/attention_backward.h>

extern const wgf_variant wgf_attention_backward_matrix, wgf_attention_backward_tiled, wgf_attention_backward_plain;

enum { WGF_QUERY_PASS, WGF_KEY_PASS, WGF_PASSES };

// A workgroup of one pass keeps `lines` queries, or keys, and meets `step` of the others at a time.
typedef struct wgf_backward_pass {
    uint32_t threads, lines, step;
} wgf_backward_pass;

typedef struct wgf_backward_kernel {
    const char *shader;
    uint32_t width;     // both head sizes, padded
    bool narrows_terms; // it takes the scores' gradients in f16, and so needs ranges.wgsl.jinja
    wgf_backward_pass passes[WGF_PASSES];
} wgf_backward_kernel;

static inline uint32_t wgf_backward_widest(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    return (uint32_t)wgf_max(d->head_dim, d->value_dim);
}

// The workgroup memory that dropout takes for one step.
uint64_t wgf_backward_dropout_memory(const wgf_job *job, const wgf_backward_kernel *kernel, uint32_t pass);

// Adds all the launches, and gives those of the two passes.
void wgf_backward_launch(wgf_launches *launches, const wgf_backward_kernel *kernel, wgf_launch *passes[WGF_PASSES]);

#endif
