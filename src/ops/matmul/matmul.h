// What matmul's variants share. They see A as [outer, batch, m, k] and B as [outer, batch, n, k], however these
// are stored.
#ifndef WGF_OPS_MATMUL_MATMUL_H
#define WGF_OPS_MATMUL_MATMUL_H

#include "base/sizes.h"
#include "kernel/blocks.h"
#include "kernel/caps.h"
#include "kernel/launch.h"

#include <wgflash/ops/matmul.h>

// K comes last, so that the pieces of one sum run one after another.
enum { AXIS_OUTER = 1, AXIS_BATCH, AXIS_M, AXIS_N, AXIS_K };

extern const wgf_variant wgf_matmul_rows, wgf_matmul_matrix, wgf_matmul_tiled;

// A side of a matrix: its size, and the axis of the problem that cuts it, or 0.
typedef struct wgf_matmul_side {
    uint64_t size;
    uint8_t axis;
} wgf_matmul_side;

// What a workgroup computes, and how much of k it takes at each step.
typedef struct wgf_matmul_tile {
    uint32_t m, n, depth;
    uint32_t parts; // how many workgroups share out k for one tile
} wgf_matmul_tile;

// Declares a tensor of both batch axes and a matrix.
wgf_tensor *wgf_matmul_declare(wgf_problem *problem, uint32_t slot, uint32_t dtype, wgf_matmul_side rows,
                               wgf_matmul_side columns);

// Whether the operand's neighbours in memory are neighbours along k.
bool wgf_matmul_runs_along_k(const wgf_problem *problem, uint32_t slot);

// Whether the caller allows f16 runs, and the tensors are such that they apply.
static inline bool wgf_matmul_allows_f16_runs(const wgf_matmul_desc *d) {
    return d->f16_runs && d->dtype == WGF_F16 && !d->b_format && !d->with_gain && !d->with_gate;
}

// For the variants that read A only as it is stored.
const char *wgf_matmul_refuse_making_a(const wgf_job *job);

uint64_t wgf_matmul_tile_count(const wgf_problem *problem, uint32_t tile_m, uint32_t tile_n);

// Whether this is a long sum for a few rows on a GPU, as in batched decoding. Its tiles alone cannot fill the GPU.
bool wgf_matmul_is_thin(const wgf_job *job);

// The values of the knob `parts`.
#define WGF_MATMUL_PARTS 1, 2, 3, 4, 5, 6, 7, 8, 12, 16

// Whether tiles of this size are enough to keep a GPU busy, once k is shared out as wgf_matmul_choose_parts would.
bool wgf_matmul_fills_gpu(const wgf_job *job, uint32_t tile_m, uint32_t tile_n);

const char *wgf_matmul_prune_tile(const wgf_job *job, wgf_matmul_tile tile);
uint32_t wgf_matmul_choose_parts(const wgf_job *job, uint32_t tile_m, uint32_t tile_n);

// Adds a launch with workgroups for each tile, and all that common.wgsl.jinja reads. A's runs lie along k if
// `a_along_k`, whatever that costs; B's lie as it is stored.
wgf_launch *wgf_matmul_launch(const wgf_job *job, wgf_launches *launches, const char *shader, uint32_t threads,
                              wgf_matmul_tile tile, bool a_along_k);

// ---- A quantized B

// Checks the fields that concern it, even if B is not quantized; and declares its tensors, if it is.
wgf_status wgf_matmul_declare_blocks(wgf_problem *problem, wgf_error *error);

// Adds the launch of units.wgsl.jinja, and returns what it writes: f32 [outer, batch, n].
wgf_tensor wgf_matmul_find_units(const wgf_job *job, wgf_launches *launches);

#endif
