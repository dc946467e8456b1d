#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/simple.h"
#include "ops/softmax/softmax.h"

enum { STEP = WGF_THREADS + 1, PARTS };

// The axes of x and out, as kernels see them and after fold_rows.
enum { BATCH, HEADS, SEEN_COLUMNS, SEEN_ROWS, ROWS = SEEN_COLUMNS, COLUMNS };

enum {
    LEAST_ROWS = 32, // of a matrix, and of a part: its partials then take less memory than it does
    LONG_ROWS = 1024,
    BUSY_STRIPS = 1 << 16,
    MOST_PARTS = 32,
};

static const wgf_knob knobs[] = {
    [WGF_THREADS] = {"threads", {64, 128, 256}},
    [STEP] = {"step", {4, 8}},
    [PARTS] = {"parts", {1, 2, 4, 8, 16, MOST_PARTS}},
    {0},
};

static bool has_dense_matrices(const wgf_tensor *tensor) {
    return tensor->strides[SEEN_COLUMNS] == 1 && tensor->strides[SEEN_ROWS] == tensor->shape[SEEN_COLUMNS];
}

// How many rows make whole runs together, or 0 if none do.
static uint64_t rows_in_whole_runs(const wgf_problem *problem) {
    const wgf_tensor *x = &problem->tensors[WGF_SOFTMAX_X];
    if (!has_dense_matrices(x) || !has_dense_matrices(&problem->tensors[WGF_SOFTMAX_OUT])) return 0;
    uint64_t fold = 1;
    while (fold * x->shape[SEEN_COLUMNS] % WGF_RUN != 0)
        fold *= 2;
    return x->shape[SEEN_ROWS] % fold == 0 ? fold : 0;
}

static uint64_t strips_a_part(const wgf_problem *problem, uint64_t fold) {
    const wgf_tensor *x = &problem->tensors[WGF_SOFTMAX_X];
    return x->shape[BATCH] * x->shape[HEADS] * wgf_ceil_div(fold * x->shape[SEEN_COLUMNS], WGF_RUN);
}

static void choose_knobs(wgf_job *job) {
    wgf_simple_choose_knobs(job);
    job->knobs[STEP] = job->problem->tensors[WGF_SOFTMAX_X].dtype == WGF_F32 ? 4 : 8;
    uint64_t strips = wgf_max(strips_a_part(job->problem, rows_in_whole_runs(job->problem)), 1);
    job->knobs[PARTS] = (uint32_t)wgf_min(wgf_ceil_pow2(wgf_ceil_div(BUSY_STRIPS, strips)), MOST_PARTS);
}

static const char *refuse(const wgf_job *job) {
    const wgf_softmax_desc *d = job->problem->desc;
    if (d->along != WGF_ALONG_ROWS || d->rows < LEAST_ROWS) return "it normalizes only along 32 rows or more";
    if (d->with_mask || d->with_sinks) return "it takes no mask and no sinks";
    return wgf_simple_refuse(job);
}

static const char *avoid(const wgf_job *job) {
    const wgf_softmax_desc *d = job->problem->desc;
    uint64_t fold = rows_in_whole_runs(job->problem);
    if (fold == 0) return "its rows cannot be folded into whole runs";
    if (d->rows < LONG_ROWS) return "a team can hold a column, and read it only once";
    if (strips_a_part(job->problem, fold) * job->knobs[PARTS] < BUSY_STRIPS)
        return "it has too few strips to fill a GPU";
    return NULL;
}

static void fold_rows(wgf_tensor *tensor, uint64_t fold) {
    *tensor = wgf_tensor_swap(*tensor, SEEN_COLUMNS, SEEN_ROWS);
    tensor->shape[ROWS] /= fold;
    tensor->strides[ROWS] *= fold;
    tensor->shape[COLUMNS] *= fold;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_tensor x = job->problem->tensors[WGF_SOFTMAX_X], out = job->problem->tensors[WGF_SOFTMAX_OUT], none = {0};
    uint64_t fold = wgf_max(rows_in_whole_runs(job->problem), 1), columns = x.shape[SEEN_COLUMNS];
    fold_rows(&x, fold);
    fold_rows(&out, fold);
    uint64_t part_rows = wgf_max(wgf_ceil_div(x.shape[ROWS], job->knobs[PARTS]), LEAST_ROWS);
    uint64_t parts = wgf_ceil_div(x.shape[ROWS], part_rows), strips = strips_a_part(job->problem, fold) * parts;
    uint64_t matrices = x.shape[BATCH] * x.shape[HEADS], width = wgf_round_up(x.shape[COLUMNS], WGF_RUN);
    wgf_tensor partials = wgf_launch_scratch(launches, WGF_F32, (const uint64_t[]){matrices, parts, 2, width}, 4);
    wgf_tensor summaries = wgf_launch_scratch(launches, WGF_F32, (const uint64_t[]){matrices, 2, width}, 3);

    enum { MEASURE, JOIN, FINISH, STAGES };
    static const char *const stages[] = {"measure", "join", "finish"};
    for (int stage = MEASURE; stage < STAGES; stage++) {
        uint64_t units = stage == JOIN ? matrices * columns : strips;
        uint32_t threads = job->knobs[WGF_THREADS];
        wgf_launch *launch =
            wgf_launch_add(launches, "ops/softmax/strips.wgsl.jinja", wgf_ceil_div(units, threads), threads);
        launch->operands[WGF_SOFTMAX_X].tensor = stage == JOIN ? none : x;
        launch->operands[WGF_SOFTMAX_OUT].tensor = stage == FINISH ? out : none;
        if (stage != FINISH) wgf_launch_operand(launch, "partials", partials, stage == MEASURE);
        if (stage != MEASURE) wgf_launch_operand(launch, "summaries", summaries, stage == JOIN);
        for (uint32_t i = 0; i < launch->operand_count; i++)
            launch->operands[i].by_elements = stage == JOIN;
        wgf_softmax_stage(launch, job->problem->desc, stages[stage]);
        wgf_launch_u32(launch, "units", units);
        wgf_launch_u32(launch, "heads", x.shape[HEADS]);
        wgf_launch_u32(launch, "rows", x.shape[ROWS]);
        wgf_launch_u32(launch, "columns", columns);
        wgf_launch_int(launch, "fold", fold);
        wgf_launch_u32(launch, "parts", parts);
        wgf_launch_u32(launch, "part_rows", part_rows);
    }
}

const wgf_variant wgf_softmax_strips = {
    .name = "strips",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .avoid = avoid,
    .build = build,
};
