// What the operators share that compute each element of `out` from the same element of their inputs.
#ifndef WGF_OPS_ELEMENTWISE_H
#define WGF_OPS_ELEMENTWISE_H

#include "kernel/simple.h"

enum { WGF_BATCH_AXIS, WGF_PLANE_AXIS, WGF_ROW_AXIS, WGF_COLUMN_AXIS };

// The four sizes of a desc: as rows of its table of fields, and as arguments of WGF_DECLARE.
#define WGF_ELEMENTWISE_FIELDS                                                                                         \
    WGF_BATCH_FIELD(batch), WGF_BATCH_FIELD(planes), WGF_SIZE_FIELD(rows), WGF_SIZE_FIELD(columns)
#define WGF_ELEMENTWISE_SHAPE(d) wgf_batch_size((d)->batch), wgf_batch_size((d)->planes), (d)->rows, (d)->columns

// The slots of an operator with one input, which its output may replace.
extern const wgf_slot wgf_x_and_out[];

// Ends a `describe`, once the kernels' tensors all have the shape of slot 0's. Each axis may then be cut: axis i of
// the tensors follows axis i + 1 of the problem.
void wgf_elementwise_axes(wgf_problem *problem);

// The same elements on four axes, with rows as long as the strides allow.
typedef struct wgf_folded {
    uint64_t shape[WGF_MAX_RANK];
    wgf_tensor tensors[WGF_MAX_SLOTS];
} wgf_folded;

// Orders the axes as those of the output lie in memory, and joins neighbours that every tensor steps through evenly.
wgf_folded wgf_elementwise_fold(const wgf_problem *problem);

// Adds a launch of a shader that includes places.wgsl.jinja, with `across` and `down` units of work in each plane.
wgf_launch *wgf_elementwise_grid(wgf_launches *launches, const char *shader, const wgf_folded *folded, uint64_t down,
                                 uint64_t across, uint32_t units_per_workgroup);

// Adds a launch of a shader that includes walk.wgsl.jinja.
wgf_launch *wgf_elementwise_launch(wgf_launches *launches, const char *shader, const wgf_problem *problem);

#endif
