// Compiles a dispatch's sizes, strides and offsets into its shader. A short dispatch then neither waits for its
// uniforms before it can load anything else, nor divides by them.
#ifndef WGF_PLANNER_SPECIALIZE_H
#define WGF_PLANNER_SPECIALIZE_H

#include "planner/dispatch.h"

// For a dispatch that is aimed, and not sliced. Its bindings and uniform bytes stay as they are.
wgf_status wgf_dispatch_specialize(wgf_dispatch *dispatch, const wgf_launch *launch, wgf_error *error);

#endif
