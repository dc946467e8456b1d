#include "base/sizes.h"
#include "kernel/blocks.h"
#include "kernel/simple.h"

#include <wgflash/ops/gather.h>

#include <inttypes.h>

#define DESC wgf_gather_desc

enum { AXIS_ROWS = 1, AXIS_TABLE_ROWS };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_SIZE_FIELD(table_rows),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_FLAG_FIELD(with_live_rows),
    WGF_STRIDES_FIELD(table_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(ids_strides),
    WGF_ENUM_FIELD(table_format, wgf_block_format_names, 0, WGF_BLOCKS_UINT8),
    WGF_SIZE_FIELD(block_size),
    WGF_FLAG_FIELD(with_zero_points),
    WGF_ENUM_FIELD(zero_points_dtype, wgf_dtype_names, 0, WGF_U8),
    WGF_STRIDES_FIELD(scales_strides),
    WGF_STRIDES_FIELD(zero_points_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_GATHER_TABLE] = {.name = "table"},
    [WGF_GATHER_IDS] = {"ids", .by_elements = true},
    [WGF_GATHER_OUT] = {"out", .output = true},
    [WGF_GATHER_LIVE_ROWS] = {.name = "live_rows"},
    [WGF_GATHER_SCALES] = {"scales", .by_elements = true},
    [WGF_GATHER_ZERO_POINTS] = {"zero_points", .by_elements = true},
    {0},
};

static void declare_rows(wgf_problem *problem, uint32_t slot, uint32_t dtype, uint64_t length) {
    const DESC *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, d->table_rows, length), AXIS_TABLE_ROWS);
}

static wgf_status declare_table(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    wgf_quantization quantization = {d->table_format, d->columns,          d->dtype,       "table_format",
                                     "columns",       d->with_zero_points, &d->block_size, &d->zero_points_dtype};
    wgf_row_lengths lengths;
    WGF_TRY(wgf_measure_rows(problem, &quantization, &lengths, error));
    if (!d->table_format) {
        declare_rows(problem, WGF_GATHER_TABLE, d->dtype, d->columns);
        return WGF_OK;
    }
    declare_rows(problem, WGF_GATHER_TABLE, WGF_U8, lengths.bytes);
    if (wgf_code_bits(d->table_format)) declare_rows(problem, WGF_GATHER_SCALES, d->dtype, lengths.scales);
    if (d->with_zero_points) declare_rows(problem, WGF_GATHER_ZERO_POINTS, d->zero_points_dtype, lengths.zero_points);
    return wgf_need_contiguous_rows(problem, WGF_GATHER_TABLE, error);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = d->dtype;
    if (d->table_rows == 0 && d->rows > 0) {
        return wgf_invalid(problem, error, "table_rows is 0, so there is nothing for %" PRIu32 " ids to name", d->rows);
    }
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    wgf_problem_axis(problem, AXIS_TABLE_ROWS, d->table_rows);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_GATHER_IDS, WGF_I32, d->rows), AXIS_ROWS);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_GATHER_OUT, d->out_dtype, d->rows, d->columns), AXIS_ROWS);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_GATHER_LIVE_ROWS, WGF_I32, 1);
    return declare_table(problem, error);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_axis *rows = &job->problem->axes[AXIS_ROWS];
    const wgf_axis *table = &job->problem->axes[AXIS_TABLE_ROWS];
    uint64_t workgroups = wgf_ceil_div(rows->count * wgf_ceil_div(d->columns, WGF_RUN), job->knobs[WGF_THREADS]);
    wgf_launch *launch = wgf_launch_add(launches, "ops/gather/plain.wgsl.jinja", workgroups, job->knobs[WGF_THREADS]);
    wgf_launch_rows(launch, rows);
    wgf_launch_u32(launch, "columns", d->columns);
    wgf_launch_u32(launch, "last_id", table->total - 1);
    wgf_launch_u32(launch, "first_id", table->first);
    wgf_launch_u32(launch, "table_rows", table->count);
    if (d->table_format) wgf_launch_quantized(launch, WGF_GATHER_TABLE, d->table_format, d->block_size, d->columns);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_gather_op = {"gather", WGF_OP_GATHER, sizeof(DESC), fields, slots, describe, variants};
