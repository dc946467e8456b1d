#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/simple.h"

#include <wgflash/ops/bias_backward.h>

#define DESC wgf_bias_backward_desc

enum { AXIS_COLUMNS = 1, AXIS_ROWS };

// A workgroup's strip is this many runs wide: a line of the cache, in f16.
enum { STRIP_RUNS = 8 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_FLAG_FIELD(accumulate),
    WGF_STRIDES_FIELD(d_out_strides),
    WGF_STRIDES_FIELD(d_bias_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_BIAS_BACKWARD_D_OUT] = {.name = "d_out"},
    [WGF_BIAS_BACKWARD_D_BIAS] = {"d_bias", .output = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    const DESC *d = problem->desc;
    wgf_problem_axis(problem, AXIS_COLUMNS, d->columns);
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_BIAS_BACKWARD_D_OUT, d->dtype, d->rows, d->columns), AXIS_ROWS, AXIS_COLUMNS);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_BIAS_BACKWARD_D_BIAS, WGF_F32, d->columns), AXIS_COLUMNS);
    problem->added_to = d->accumulate << WGF_BIAS_BACKWARD_D_BIAS;
    return WGF_OK;
}

static uint64_t count_strips(const wgf_tensor *x) {
    return wgf_ceil_div(x->shape[1], (uint64_t)STRIP_RUNS * WGF_RUN);
}

// Each row of `sums` gets the sum of its share of the rows of `x`.
static void add_sums(wgf_launches *launches, wgf_tensor x, wgf_tensor sums, bool accumulate) {
    uint32_t threads = launches->job->knobs[WGF_THREADS];
    wgf_launch *launch =
        wgf_launch_add(launches, "ops/bias_backward/plain.wgsl.jinja", count_strips(&x) * sums.shape[0], threads);
    launch->operand_count = 0;
    wgf_launch_operand(launch, "x", x, false);
    wgf_launch_operand(launch, "sums", sums, true);
    wgf_launch_int(launch, "strip_runs", STRIP_RUNS);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(launches->job->caps, threads));
    wgf_launch_u32(launch, "rows", x.shape[0]);
    wgf_launch_u32(launch, "columns", x.shape[1]);
    wgf_launch_u32(launch, "parts", sums.shape[0]);
    wgf_launch_u32(launch, "accumulate", accumulate);
}

// Too few strips to fill a GPU are cut into parts, whose sums a second launch adds up.
static void build(const wgf_job *job, wgf_launches *launches) {
    enum { BUSY_WORKGROUPS = 1024, LEAST_TURNS = 4 };
    const DESC *d = job->problem->desc;
    wgf_tensor x = job->problem->tensors[WGF_BIAS_BACKWARD_D_OUT];
    uint64_t least_rows = (uint64_t)LEAST_TURNS * job->knobs[WGF_THREADS] / STRIP_RUNS;
    const uint64_t shape[] = {wgf_min(BUSY_WORKGROUPS / count_strips(&x), x.shape[0] / least_rows), x.shape[1]};
    if (shape[0] > 1) {
        wgf_tensor partials = wgf_launch_scratch(launches, WGF_F32, shape, 2);
        add_sums(launches, x, partials, false);
        x = partials;
    }
    wgf_tensor one_row = job->problem->tensors[WGF_BIAS_BACKWARD_D_BIAS];
    one_row.shape[one_row.rank++] = 1;
    add_sums(launches, x, wgf_tensor_swap(one_row, 0, 1), d->accumulate || job->problem->axes[AXIS_ROWS].first > 0);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_bias_backward_op = {"bias_backward", WGF_OP_BIAS_BACKWARD, sizeof(DESC), fields, slots, describe,
                                     variants};
