// What an operator tells the rest of the library. Operators never see WebGPU: all of this is pure.
#ifndef WGF_KERNEL_OP_H
#define WGF_KERNEL_OP_H

#include "kernel/field.h"
#include "kernel/problem.h"

enum { WGF_MAX_KNOBS = 12, WGF_MAX_KNOB_VALUES = 12 };

struct wgf_launches;

typedef struct wgf_slot {
    const char *name; // NULL ends a table
    bool output;
    bool by_elements; // kernels take its elements one at a time, and not in runs
    bool steers;      // its values decide which barriers a workgroup reaches
    // For an input, bits of the output slots that can take its exact place with no copy, because the invocation that
    // writes an element is the only one to read it.
    uint32_t in_place;
} wgf_slot;

// A setting that changes speed alone.
typedef struct wgf_knob {
    const char *name;                     // NULL ends a table
    uint32_t values[WGF_MAX_KNOB_VALUES]; // those it may take; ended by 0
} wgf_knob;

// What a variant decides from.
typedef struct wgf_job {
    const wgf_problem *problem;
    const wgf_caps *caps;
    uint32_t knobs[WGF_MAX_KNOBS]; // in the order of the variant's table
} wgf_job;

// An algorithm for an operator. Reasons are clauses, such as "its tiles do not fit in workgroup memory".
typedef struct wgf_variant {
    const char *name;
    uint32_t features; // the WGF_FEATURE_ bits that it needs
    const wgf_knob *knobs;
    void (*choose_knobs)(wgf_job *job);
    const char *(*refuse)(const wgf_job *job); // why it cannot run the job, or NULL. Optional
    const char *(*guard)(const wgf_job *job);  // why its result may be wrong unless its caller vouches for it. Optional
    const char *(*avoid)(const wgf_job *job);  // why it is likely to be slow, or NULL. Optional
    // Adds the launches for job->problem, which may be one piece of the problem that the knobs were chosen for.
    void (*build)(const wgf_job *job, struct wgf_launches *launches);
    // Why a tuner need not time knobs that `refuse` accepts, or NULL. Optional
    const char *(*prune)(const wgf_job *job);
    // Bits of the knobs that only `build` reads. Templates do not get them, so a tuner can tell when they do nothing.
    uint32_t host_knobs;
} wgf_variant;

typedef struct wgf_op {
    const char *name;
    uint32_t tag;
    size_t desc_size;
    const wgf_field *fields;
    const wgf_slot *slots;
    // Given fields within their ranges: fills in defaults, checks them together, and declares tensors and axes.
    wgf_status (*describe)(wgf_problem *problem, wgf_error *error);
    const wgf_variant *const *variants; // best first, and ended by NULL. The last needs no optional feature
} wgf_op;

#endif
