// What layer_norm, rms_norm and their gradients share. Slot 0 of each is x.
#ifndef WGF_OPS_NORM_H
#define WGF_OPS_NORM_H

#include "kernel/teams.h"

enum { WGF_NORM_AXIS_ROWS = 1 };

// The fields of a desc that give x. With several heads, kernels see it as [rows, heads, columns].
typedef struct wgf_norm_rows {
    uint32_t dtype, rows, heads, columns;
} wgf_norm_rows;

// Fills in or checks epsilon, and declares x.
wgf_status wgf_norm_describe(wgf_problem *problem, wgf_norm_rows x, float *epsilon, wgf_error *error);

// Declares a tensor of x's shape.
void wgf_norm_declare_like_x(wgf_problem *problem, uint32_t slot, uint32_t dtype);

// `centred` says whether each row's mean is taken off first.
void wgf_norm_build(wgf_launches *launches, bool centred, float epsilon);

#endif
