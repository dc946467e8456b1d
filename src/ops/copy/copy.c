#include "base/sizes.h"
#include "ops/elementwise/elementwise.h"

#include <wgflash/ops/copy.h>

#define DESC wgf_copy_desc

// The tile of transpose.wgsl.jinja, and the least side of a plane that fills enough of it.
enum { TILE_COLUMNS = 64, TILE_WORDS = 32, LEAST_SIDE = 16 };

enum { SHARE_BYTES = 16 }; // of bytes.wgsl.jinja

static const wgf_field fields[] = {
    WGF_ENUM_FIELD(dtype, wgf_dtype_names, WGF_F32, WGF_E8M0),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_BATCH_FIELD(batch),
    WGF_BATCH_FIELD(planes),
    WGF_STRIDES_FIELD(x_outer_strides),
    WGF_STRIDES_FIELD(out_outer_strides),
    {0},
};

static void declare(wgf_problem *problem, uint32_t slot, const uint64_t outer[2], const uint64_t inner[2]) {
    const DESC *d = problem->desc;
    const uint64_t shape[] = {WGF_ELEMENTWISE_SHAPE(d)}, strides[] = {outer[0], outer[1], inner[0], inner[1]};
    size_t first = d->batch || d->planes ? WGF_BATCH_AXIS : WGF_ROW_AXIS;
    wgf_tensor *tensor =
        wgf_problem_declare_strided(problem, slot, d->dtype, shape + first, strides + first, WGF_MAX_RANK - first);
    // Only bits move, so the quantized types share the shaders of others of their size.
    if (d->dtype > WGF_I32) tensor->dtype = wgf_dtype_bytes(d->dtype) == 2 ? WGF_F16 : WGF_U8;
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (wgf_dtype_is_packed(d->dtype)) {
        return wgf_invalid(problem, error, "dtype is %s, but must have 8 bits or more: copy its bytes as u8",
                           wgf_dtype_names[d->dtype]);
    }
    declare(problem, WGF_COPY_X, d->x_outer_strides, d->x_strides);
    declare(problem, WGF_COPY_OUT, d->out_outer_strides, d->out_strides);
    wgf_elementwise_axes(problem);
    return WGF_OK;
}

// Whether x is contiguous along another axis than out's rows, with both long enough for tiles. If so, that axis
// becomes the rows.
static bool arrange_transpose(wgf_folded *folded) {
    wgf_tensor *x = &folded->tensors[WGF_COPY_X], *out = &folded->tensors[WGF_COPY_OUT];
    if (x->strides[WGF_COLUMN_AXIS] <= 1 || x->shape[WGF_COLUMN_AXIS] < LEAST_SIDE) return false;
    for (uint32_t axis = 0; axis < WGF_COLUMN_AXIS; axis++) {
        if (x->strides[axis] != 1 || x->shape[axis] < LEAST_SIDE) continue;
        *x = wgf_tensor_swap(*x, axis, WGF_ROW_AXIS);
        *out = wgf_tensor_swap(*out, axis, WGF_ROW_AXIS);
        folded->shape[axis] = x->shape[axis];
        folded->shape[WGF_ROW_AXIS] = x->shape[WGF_ROW_AXIS];
        return true;
    }
    return false;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_folded folded = wgf_elementwise_fold(job->problem);
    if (folded.tensors[WGF_COPY_X].dtype == WGF_U8) {
        wgf_elementwise_grid(launches, "ops/copy/bytes.wgsl.jinja", &folded, folded.shape[WGF_ROW_AXIS],
                             wgf_ceil_div(folded.shape[WGF_COLUMN_AXIS], SHARE_BYTES), job->knobs[WGF_THREADS]);
        return;
    }
    if (!arrange_transpose(&folded)) {
        wgf_elementwise_launch(launches, "ops/copy/plain.wgsl.jinja", job->problem);
        return;
    }
    uint64_t rows = folded.shape[WGF_ROW_AXIS], columns = folded.shape[WGF_COLUMN_AXIS];
    uint32_t tile_rows = TILE_WORDS * 4 / wgf_dtype_bytes(folded.tensors[WGF_COPY_X].dtype);
    wgf_launch *launch = wgf_elementwise_grid(launches, "ops/copy/transpose.wgsl.jinja", &folded,
                                              wgf_ceil_div(rows, tile_rows), wgf_ceil_div(columns, TILE_COLUMNS), 1);
    launch->operands[WGF_COPY_X].by_elements = launch->operands[WGF_COPY_OUT].by_elements = true;
    wgf_launch_int(launch, "tile_columns", TILE_COLUMNS);
    wgf_launch_int(launch, "tile_words", TILE_WORDS);
    wgf_launch_u32(launch, "rows", rows);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_copy_op = {"copy", WGF_OP_COPY, sizeof(DESC), fields, wgf_x_and_out, describe, variants};
