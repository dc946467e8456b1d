// The gradient of a look-up. The ids are sorted, so that the rows to be summed lie together; stretches of that order
// are then summed side by side, so an id that is repeated thousands of times is no slower than many rare ones.
#include "base/sizes.h"
#include "kernel/simple.h"

#include <wgflash/ops/gather_backward.h>

#include <inttypes.h>

#define DESC wgf_gather_backward_desc

enum { AXIS_ROWS = 1, AXIS_TABLE_ROWS };
enum { D_OUT = WGF_GATHER_BACKWARD_D_OUT, IDS = WGF_GATHER_BACKWARD_IDS, D_TABLE = WGF_GATHER_BACKWARD_D_TABLE };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_SIZE_FIELD(table_rows),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_FLAG_FIELD(accumulate),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(ids_strides),
    WGF_STRIDES_FIELD(d_table_strides),
    {0},
};

static const wgf_slot slots[] = {
    [D_OUT] = {.name = "d_out"},
    [IDS] = {"ids", .by_elements = true},
    [D_TABLE] = {"d_table", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (d->table_rows == 0 && d->rows > 0) {
        return wgf_invalid(problem, error, "table_rows is 0, so there is nothing for %" PRIu32 " ids to name", d->rows);
    }
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    wgf_problem_axis(problem, AXIS_TABLE_ROWS, d->table_rows);
    WGF_FOLLOW(WGF_DECLARE(problem, D_OUT, d->dtype, d->rows, d->columns), AXIS_ROWS);
    WGF_FOLLOW(WGF_DECLARE(problem, IDS, WGF_I32, d->rows), AXIS_ROWS);
    WGF_FOLLOW(WGF_DECLARE(problem, D_TABLE, WGF_F32, d->table_rows, d->columns), AXIS_TABLE_ROWS);
    if (d->accumulate) problem->added_to = 1U << D_TABLE;
    return WGF_OK;
}

// ---- Launches

// The invocations that search for one id's place; and the sorted rows that one invocation sums.
enum { SEARCHERS = 8, STRETCH = 8 };

// Adds a launch that uses only the slots whose bits are in `kept`.
static wgf_launch *add_stage(wgf_launches *launches, const char *shader, uint64_t invocations, uint32_t kept) {
    const wgf_job *job = launches->job;
    const DESC *d = job->problem->desc;
    const wgf_axis *table = &job->problem->axes[AXIS_TABLE_ROWS];
    uint32_t threads = job->knobs[WGF_THREADS];
    wgf_launch *launch = wgf_launch_add(launches, shader, wgf_ceil_div(invocations, threads), threads);
    wgf_launch_drop(launch, ~kept);
    wgf_launch_int(launch, "shuffle_width", 1);
    wgf_launch_int(launch, "searchers", SEARCHERS);
    wgf_launch_int(launch, "stretch", STRETCH);
    wgf_launch_u32(launch, "rows", job->problem->axes[AXIS_ROWS].count);
    wgf_launch_u32(launch, "columns", d->columns);
    wgf_launch_u32(launch, "last_id", table->total - 1);
    wgf_launch_u32(launch, "first_id", table->first);
    wgf_launch_u32(launch, "table_rows", table->count);
    return launch;
}

// Ids in order, each with the row of d_out that it came from.
typedef struct order {
    wgf_tensor ids, rows;
} order;

static order make_order(wgf_launches *launches, uint64_t rows) {
    wgf_tensor ids = wgf_launch_scratch(launches, WGF_I32, &rows, 1);
    return (order){ids, wgf_launch_scratch(launches, WGF_I32, &rows, 1)};
}

static order sort(wgf_launches *launches, uint64_t rows) {
    order in_blocks = make_order(launches, rows), sorted = make_order(launches, rows);
    wgf_launch *blocks = add_stage(launches, "ops/gather_backward/blocks.wgsl.jinja", rows, 1U << IDS);
    wgf_launch_elements(blocks, "block_ids", in_blocks.ids, true);
    wgf_launch_elements(blocks, "block_rows", in_blocks.rows, true);

    wgf_launch *merge = add_stage(launches, "ops/gather_backward/merge.wgsl.jinja", rows * SEARCHERS, 0);
    merge->workgroup_operations = rows * 8; // about, for a search of each block from each of its ids
    wgf_launch_elements(merge, "block_ids", in_blocks.ids, false);
    wgf_launch_elements(merge, "block_rows", in_blocks.rows, false);
    wgf_launch_elements(merge, "sorted_ids", sorted.ids, true);
    wgf_launch_elements(merge, "sorted_rows", sorted.rows, true);
    return sorted;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_axis *rows = &job->problem->axes[AXIS_ROWS];
    uint64_t runs = wgf_ceil_div(d->columns, WGF_RUN), stretches = wgf_ceil_div(rows->count, STRETCH);
    if (!d->accumulate && rows->first == 0) {
        uint64_t invocations = job->problem->axes[AXIS_TABLE_ROWS].count * runs;
        add_stage(launches, "ops/gather_backward/clear.wgsl.jinja", invocations, 1U << D_TABLE);
    }
    order sorted = sort(launches, rows->count);
    wgf_tensor carried = wgf_launch_scratch(launches, WGF_F32, (const uint64_t[]){stretches, d->columns}, 2);

    wgf_launch *sums =
        add_stage(launches, "ops/gather_backward/stretches.wgsl.jinja", stretches * runs, 1U << D_OUT | 1U << D_TABLE);
    wgf_launch_elements(sums, "sorted_ids", sorted.ids, false);
    wgf_launch_elements(sums, "sorted_rows", sorted.rows, false);
    wgf_launch_operand(sums, "carried", carried, true);

    wgf_launch *carries =
        add_stage(launches, "ops/gather_backward/carries.wgsl.jinja", stretches * d->columns, 1U << D_TABLE);
    carries->operands[D_TABLE].by_elements = true;
    wgf_launch_elements(carries, "sorted_ids", sorted.ids, false);
    wgf_launch_elements(carries, "carried", carried, false);
}

static const wgf_variant by_sorting = WGF_SIMPLE_VARIANT("sorted", build);
static const wgf_variant *const variants[] = {&by_sorting, NULL};

const wgf_op wgf_gather_backward_op = {"gather_backward", WGF_OP_GATHER_BACKWARD, sizeof(DESC), fields, slots, describe,
                                       variants};
