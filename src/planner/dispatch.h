// A launch with its bindings settled, in the terms of WebGPU: WGSL, uniform bytes and a grid.
#ifndef WGF_PLANNER_DISPATCH_H
#define WGF_PLANNER_DISPATCH_H

#include "planner/bind.h"
#include "template/template.h"

// A tensor's uniform is four strides and an offset, padded as WGSL pads it. The grid takes up to four more words.
enum { WGF_TENSOR_WORDS = 8, WGF_MAX_UNIFORM_WORDS = WGF_MAX_OPERANDS * WGF_TENSOR_WORDS + WGF_MAX_UNIFORMS + 4 };

// Binding 0 is the uniform struct, and bindings.items follow from 1.
typedef struct wgf_dispatch {
    const char *shader; // the template's name
    jinja_value values; // what it was rendered with
    wgf_text wgsl;
    wgf_bindings bindings;
    uint32_t uniforms[WGF_MAX_UNIFORM_WORDS];
    uint32_t uniform_words;
    uint32_t grid_word; // the first of the grid's uniforms
    uint32_t grid[2];
    bool is_sliced;      // it runs only some of its launch's workgroups
    uint64_t operations; // at most
} wgf_dispatch;

// Makes the WGSL and the launch's uniforms; `bindings` and `is_sliced` must be set. Free `wgsl` afterwards, whatever
// the status.
wgf_status wgf_dispatch_render(wgf_dispatch *dispatch, const wgf_launch *launch, jinja_environment *templates,
                               wgf_error *error);

// Makes a rendered dispatch run `count` workgroups from `first` on: all of them, unless it is sliced.
void wgf_dispatch_aim(wgf_dispatch *dispatch, const wgf_launch *launch, const wgf_caps *caps, uint64_t first,
                      uint64_t count);

#endif
