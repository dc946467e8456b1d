#include "kernel/caps.h"
#include "kernel/launch.h"

#include <wgflash/ops/sample.h>

#define DESC wgf_sample_desc

enum { AXIS_ROWS = 1 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_SIZE_FIELD(rows),
    WGF_RANGE_FIELD(columns, 1, WGF_SAMPLE_MAX_COLUMNS),
    WGF_FLAG_FIELD(with_temperatures),
    WGF_FLAG_FIELD(with_top_k),
    WGF_FLAG_FIELD(with_top_p),
    WGF_FLAG_FIELD(with_live_rows),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(logits_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(temperatures_strides),
    WGF_STRIDES_FIELD(randoms_strides),
    WGF_STRIDES_FIELD(top_k_strides),
    WGF_STRIDES_FIELD(top_p_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_SAMPLE_LOGITS] = {.name = "logits"},
    [WGF_SAMPLE_OUT] = {"out", .output = true, .by_elements = true},
    [WGF_SAMPLE_TEMPERATURES] = {"temperatures", .by_elements = true},
    [WGF_SAMPLE_RANDOMS] = {"randoms", .by_elements = true},
    [WGF_SAMPLE_TOP_K] = {"top_k", .by_elements = true},
    [WGF_SAMPLE_TOP_P] = {"top_p", .by_elements = true},
    [WGF_SAMPLE_LIVE_ROWS] = {.name = "live_rows"},
    {0},
};

static void declare_by_row(wgf_problem *problem, uint32_t slot, uint32_t dtype) {
    const DESC *d = problem->desc;
    WGF_FOLLOW(WGF_DECLARE(problem, slot, dtype, d->rows), AXIS_ROWS);
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_SAMPLE_LOGITS, d->dtype, d->rows, d->columns), AXIS_ROWS);
    declare_by_row(problem, WGF_SAMPLE_OUT, WGF_I32);
    if (d->with_live_rows) WGF_DECLARE(problem, WGF_SAMPLE_LIVE_ROWS, WGF_I32, 1);
    if (!d->with_temperatures) {
        WGF_TRY(wgf_require(problem, "with_top_k", d->with_top_k, 0, "without temperatures", error));
        return wgf_require(problem, "with_top_p", d->with_top_p, 0, "without temperatures", error);
    }
    declare_by_row(problem, WGF_SAMPLE_TEMPERATURES, WGF_F32);
    declare_by_row(problem, WGF_SAMPLE_RANDOMS, WGF_F32);
    if (d->with_top_k) declare_by_row(problem, WGF_SAMPLE_TOP_K, WGF_I32);
    if (d->with_top_p) declare_by_row(problem, WGF_SAMPLE_TOP_P, WGF_F32);
    return WGF_OK;
}

enum { THREADS, LOADS, COPIES };
enum { LEAST_THREADS = 128, MOST_THREADS = 1024, MOST_COPIES = 16 };

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {LEAST_THREADS, 256, 512, MOST_THREADS}},
    [LOADS] = {"loads", {1, 2, 3, 4}},
    [COPIES] = {"copies", {1, 2, 4, 8, MOST_COPIES}},
    {0},
};

static const char *refuse(const wgf_job *job) {
    // The copies of the histogram, their sum, a shortlist as large as two, and less than one for all else.
    const uint64_t histogram_bytes = 256 * sizeof(uint64_t);
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS], (job->knobs[COPIES] + 4) * histogram_bytes);
}

// A row has one workgroup, so the wider the better.
static void choose_knobs(wgf_job *job) {
    bool software = wgf_is_software(job->caps);
    job->knobs[THREADS] = software ? LEAST_THREADS : MOST_THREADS;
    job->knobs[LOADS] = software ? 1 : 3;
    job->knobs[COPIES] = software ? 2 : MOST_COPIES;
    while (job->knobs[THREADS] > LEAST_THREADS && job->knobs[THREADS] > job->caps->max_workgroup_size)
        job->knobs[THREADS] /= 2;
    while (job->knobs[COPIES] > 1 && refuse(job))
        job->knobs[COPIES] /= 2;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    const wgf_axis *rows = &job->problem->axes[AXIS_ROWS];
    wgf_launch *launch = wgf_launch_add(launches, "ops/sample/radix.wgsl.jinja", rows->count, job->knobs[THREADS]);
    wgf_launch_rows(launch, rows);
    wgf_launch_u32(launch, "columns", d->columns);
}

static const wgf_variant radix = {
    .name = "radix",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
};
static const wgf_variant *const variants[] = {&radix, NULL};

const wgf_op wgf_sample_op = {"sample", WGF_OP_SAMPLE, sizeof(DESC), fields, slots, describe, variants};
