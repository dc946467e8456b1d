// Cutting a problem into pieces whose tensors each fit one binding.
#ifndef WGF_PLANNER_SPLIT_H
#define WGF_PLANNER_SPLIT_H

#include "kernel/op.h"
#include "planner/place.h"

typedef struct wgf_split {
    uint64_t lengths[WGF_MAX_AXES]; // of a piece, along each axis of the problem
    uint64_t pieces;
} wgf_split;

// `views` holds the place of each slot's view.
wgf_status wgf_split_problem(const wgf_problem *problem, const wgf_place *views, const wgf_caps *caps, wgf_split *split,
                             wgf_error *error);

// The piece borrows the problem's desc.
wgf_problem wgf_split_piece(const wgf_problem *problem, const wgf_split *split, uint64_t number);

#endif
