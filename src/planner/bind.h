// Grouping a launch's operands into bindings that WebGPU allows, and choosing how the shader reaches each.
//
// The rules: a binding starts at an aligned offset and has a greatest size; one dispatch may not bind a buffer both
// read-only and writable; writable bindings may not overlap; and there may be only so many.
#ifndef WGF_PLANNER_BIND_H
#define WGF_PLANNER_BIND_H

#include "kernel/launch.h"
#include "planner/place.h"

// The element type of a binding's WGSL array.
typedef enum wgf_word { WGF_WORD_VEC4U, WGF_WORD_VEC2U, WGF_WORD_U32, WGF_WORD_F16, WGF_WORD_ATOMIC } wgf_word;

// The widest unit in which all rows of a tensor are aligned and contiguous. Bytes come in runs of 16.
typedef enum wgf_access { WGF_ACCESS_EMPTY, WGF_ACCESS_RUNS, WGF_ACCESS_WORDS, WGF_ACCESS_ELEMENTS } wgf_access;

typedef struct wgf_binding {
    wgf_place start;
    uint64_t bytes;
    bool writable;
    wgf_word word;
} wgf_binding;

typedef struct wgf_bindings {
    wgf_binding items[WGF_MAX_OPERANDS];
    uint32_t count;
    struct wgf_bound {
        wgf_access access;
        uint32_t binding;
        uint32_t offset; // elements from the binding's start
    } operands[WGF_MAX_OPERANDS];
} wgf_bindings;

typedef enum wgf_bind_result {
    WGF_BOUND,
    WGF_BIND_AFTER_COPY, // copy the operand *culprit to the list's buffer of copies, and try again
    WGF_BIND_TOO_LARGE,  // the operand *culprit
    WGF_BIND_TOO_MANY,
} wgf_bind_result;

// `places` holds the place of each operand's first element.
wgf_bind_result wgf_bind(const wgf_launch *launch, const wgf_place *places, const wgf_caps *caps,
                         wgf_bindings *bindings, uint32_t *culprit);

#endif
