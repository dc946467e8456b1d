// What glu shares with the gradients of glu and of activations. The shaders' side is gates.wgsl.jinja.
#ifndef WGF_OPS_GLU_H
#define WGF_OPS_GLU_H

#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/glu.h>

extern const char *const wgf_glu_kind_names[];

// The fields that both descs have: as rows of their tables, and as a struct.
#define WGF_GLU_FIELDS                                                                                                 \
    WGF_ENUM_FIELD(kind, wgf_glu_kind_names, 0, WGF_GLU_GEGLU_QUICK), WGF_ELEMENTWISE_FIELDS,                          \
        WGF_FLAG_FIELD(with_gate), WGF_FLAG_FIELD(swapped), WGF_NONZERO_FLOAT_FIELD(alpha),                            \
        WGF_NONZERO_FLOAT_FIELD(limit)
#define WGF_GLU_OPTIONS(d)                                                                                             \
    ((wgf_glu_options){(d)->kind, (d)->with_gate, (d)->swapped, &(d)->alpha, &(d)->limit, {WGF_ELEMENTWISE_SHAPE(d)}})

typedef struct wgf_glu_options {
    uint32_t kind, with_gate, swapped;
    float *alpha, *limit;
    uint64_t shape[WGF_MAX_RANK];
} wgf_glu_options;

// Checks the options together, and fills in alpha and limit.
wgf_status wgf_glu_settle(const wgf_problem *problem, wgf_glu_options options, wgf_error *error);

// Declares the slots of a and g, or of their gradients. Without a gate, kernels see the halves of slot `a` as the two.
void wgf_glu_declare_pair(wgf_problem *problem, wgf_glu_options options, uint32_t a, uint32_t g, uint32_t dtype);

void wgf_launch_gates(wgf_launch *launch, uint32_t kind, float alpha, float limit);

#endif
