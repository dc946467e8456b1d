// What softmax's variants share.
#ifndef WGF_OPS_SOFTMAX_H
#define WGF_OPS_SOFTMAX_H

#include "kernel/launch.h"

#include <wgflash/ops/softmax.h>

extern const wgf_variant wgf_softmax_strips;

// Names the launch's stage, and gives it the uniforms of weights.wgsl.jinja.
void wgf_softmax_stage(wgf_launch *launch, const wgf_softmax_desc *desc, const char *stage);

#endif
