// What layer_norm and rms_norm share. Slot 0 of either is x.
#ifndef WGF_OPS_NORM_H
#define WGF_OPS_NORM_H

#include "kernel/teams.h"

enum { WGF_NORM_AXIS_ROWS = 1 };

// Fills in or checks epsilon, and declares x.
wgf_status wgf_norm_describe(wgf_problem *problem, uint32_t dtype, uint32_t rows, uint32_t columns, float *epsilon,
                             wgf_error *error);

// Declares a tensor of x's shape.
void wgf_norm_declare_like_x(wgf_problem *problem, uint32_t slot, uint32_t dtype);

// `centred` says whether each row's mean is taken off first.
void wgf_norm_build(wgf_launches *launches, bool centred, float epsilon);

#endif
