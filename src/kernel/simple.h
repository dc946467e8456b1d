// Variants that need no feature and no workgroup memory, and whose one knob is the size of a workgroup.
#ifndef WGF_KERNEL_SIMPLE_H
#define WGF_KERNEL_SIMPLE_H

#include "kernel/launch.h"

enum { WGF_THREADS };

extern const wgf_knob wgf_simple_knobs[];
void wgf_simple_choose_knobs(wgf_job *job);
const char *wgf_simple_refuse(const wgf_job *job);

// clang-format off
#define WGF_SIMPLE_VARIANT(name, build) \
    {name, 0, wgf_simple_knobs, wgf_simple_choose_knobs, wgf_simple_refuse, NULL, NULL, build, NULL, 0}
// clang-format on

#endif
