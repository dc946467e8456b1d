// The operators, which the build lists in ops.def, and the shader templates embedded at build time.
#ifndef WGF_OPS_REGISTRY_H
#define WGF_OPS_REGISTRY_H

#include "kernel/op.h"

#define WGF_OP(name) extern const wgf_op wgf_##name##_op;
#include "ops.def"
#undef WGF_OP

// Ended by NULL.
extern const wgf_op *const wgf_ops[];

// NULL if there is none.
const wgf_op *wgf_op_by_name(const char *name);
const wgf_op *wgf_op_by_tag(uint32_t tag);

// A jinja_loader. Names are paths under src, such as "ops/matmul/tiled.wgsl.jinja".
const char *wgf_load_shader(const char *name, void *unused);

#endif
