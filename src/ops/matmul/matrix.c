// Matmul on the matrix units.
#include "ops/matmul/matmul.h"

enum { FRAGMENT_M, FRAGMENT_N, FRAGMENT_K, TILE_M, TILE_N, DEPTH, SUBGROUPS_M, SUBGROUPS_N, TEAMS, PARTS };

static const wgf_knob knobs[] = {
    [FRAGMENT_M] = {"fragment_m", {8, 16, 32}},
    [FRAGMENT_N] = {"fragment_n", {8, 16, 32}},
    [FRAGMENT_K] = {"fragment_k", {8, 16, 32}},
    [TILE_M] = {"tile_m", {16, 32, 64, 128, 256}},
    [TILE_N] = {"tile_n", {16, 32, 64, 128, 256}},
    [DEPTH] = {"depth", {16, 32, 64, 128}},
    [SUBGROUPS_M] = {"subgroups_m", {1, 2, 4}},
    [SUBGROUPS_N] = {"subgroups_n", {1, 2, 4}},
    [TEAMS] = {"teams", {1, 2}},
    [PARTS] = {"parts", {WGF_MATMUL_PARTS}},
    {0},
};

static uint32_t threads_of(const wgf_job *job) {
    return job->knobs[SUBGROUPS_M] * job->knobs[SUBGROUPS_N] * job->caps->max_subgroup_size;
}

// The 16-byte vectors of an operand's tile, with one of padding after each line.
static uint64_t tile_vectors(const wgf_job *job, uint32_t slot, uint64_t side) {
    uint64_t depth = job->knobs[DEPTH];
    return wgf_matmul_runs_along_k(job->problem, slot) ? side * (depth / WGF_RUN + 1) : depth * (side / WGF_RUN + 1);
}

// The same memory holds both operands' tiles, and afterwards a row of fragments from each subgroup, in f32.
static uint64_t workgroup_vectors(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    return wgf_max(tile_vectors(job, WGF_MATMUL_A, k[TILE_M]) + tile_vectors(job, WGF_MATMUL_B, k[TILE_N]),
                   (uint64_t)k[SUBGROUPS_M] * k[FRAGMENT_M] * (k[TILE_N] / 4 + 2));
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    const wgf_matmul_desc *d = job->problem->desc;
    const char *reason = wgf_matmul_refuse_making_a(job);
    if (!reason) reason = wgf_refuse_fragment(job->caps, d->dtype, k[FRAGMENT_M], k[FRAGMENT_N], k[FRAGMENT_K]);
    if (reason) return reason;
    if (k[TILE_M] % (k[SUBGROUPS_M] * k[FRAGMENT_M]) || k[TILE_N] % (k[SUBGROUPS_N] * k[FRAGMENT_N])) {
        return "its subgroups cannot share its tile in whole fragments";
    }
    if (k[DEPTH] % (2 * k[FRAGMENT_K])) return "its depth is not an even number of fragments";
    if (d->b_format && k[DEPTH] % WGF_GROUP) return "its depth is not whole groups of 32 quantized weights";
    if (threads_of(job) < k[TILE_N] / WGF_RUN) return "it has fewer invocations than its tile has runs in a row";
    return wgf_refuse_workgroup(job->caps, threads_of(job), 16 * workgroup_vectors(job));
}

static void set_tile(wgf_job *job, uint32_t m, uint32_t n, uint32_t subgroups_m, uint32_t teams) {
    job->knobs[TILE_M] = m;
    job->knobs[TILE_N] = n;
    job->knobs[SUBGROUPS_M] = subgroups_m;
    job->knobs[SUBGROUPS_N] = 2;
    job->knobs[TEAMS] = teams;
    job->knobs[PARTS] = wgf_matmul_choose_parts(job, m, n);
}

// Reading B is most of the work, so a step takes as much of it as there is room for.
static void choose_thin_tile(wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    uint32_t least_depth = job->knobs[DEPTH];
    set_tile(job, d->m <= 32 && job->knobs[FRAGMENT_M] <= 16 ? 32 : 64, 64, 2, 1);
    job->knobs[DEPTH] = 64;
    if (refuse(job)) job->knobs[DEPTH] = least_depth;
}

static void choose_knobs(wgf_job *job) {
    const wgf_fragment *fragment = wgf_best_fragment(job->caps);
    if (!fragment) return;
    job->knobs[FRAGMENT_M] = fragment->m;
    job->knobs[FRAGMENT_N] = fragment->n;
    job->knobs[FRAGMENT_K] = fragment->k;
    const wgf_matmul_desc *d = job->problem->desc;
    job->knobs[DEPTH] = d->b_format && 2 * fragment->k < WGF_GROUP ? WGF_GROUP : 2 * fragment->k;
    if (wgf_is_software(job->caps)) {
        set_tile(job, 4 * fragment->m, 4 * fragment->n, 2, 1);
        return;
    }
    if (wgf_matmul_is_thin(job)) {
        choose_thin_tile(job);
        return;
    }
    // A larger tile reads less, but only a problem with enough of them fills a GPU.
    set_tile(job, 256, 128, 4, 2);
    if (wgf_matmul_tile_count(job->problem, 256, 128) < 256 || refuse(job)) set_tile(job, 128, 128, 2, 1);
    if (!wgf_matmul_fills_gpu(job, 128, 128) || refuse(job)) set_tile(job, 64, 64, 2, 1);
}

static const char *avoid(const wgf_job *job) {
    return wgf_avoid_matrix(job->caps);
}

// Codes of four bits less a whole zero point, and their scales, must both be exact in f16.
static bool decodes_in_pairs(const wgf_problem *problem) {
    const wgf_matmul_desc *d = problem->desc;
    return wgf_code_bits(d->b_format) == 4 && problem->tensors[WGF_MATMUL_SCALES].dtype == WGF_F16 &&
           d->zero_points_dtype == WGF_U8 && !d->with_block_indices && d->k % WGF_GROUP == 0;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const uint32_t *k = job->knobs;
    const wgf_matmul_desc *d = job->problem->desc;
    wgf_tensor units = d->b_format ? wgf_matmul_find_units(job, launches) : (wgf_tensor){0};
    wgf_launch *launch = wgf_matmul_launch(job, launches, "ops/matmul/matrix.wgsl.jinja", threads_of(job),
                                           (wgf_matmul_tile){k[TILE_M], k[TILE_N], k[DEPTH], k[PARTS]},
                                           wgf_matmul_runs_along_k(job->problem, WGF_MATMUL_A));
    wgf_launch_operand(launch, "units", units, false);
    wgf_launch_flag(launch, "decodes_in_pairs", decodes_in_pairs(job->problem));
    wgf_launch_int(launch, "b_start", tile_vectors(job, WGF_MATMUL_A, k[TILE_M]));
    wgf_launch_int(launch, "workgroup_vectors", workgroup_vectors(job));
}

// An invocation holds its share of the tile's sums, and of the next step's operands.
static const char *prune(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    uint64_t words = k[TILE_M] * k[TILE_N] + (k[TILE_M] + k[TILE_N]) * k[DEPTH] / 2 * k[TEAMS];
    const char *reason = wgf_prune_registers(threads_of(job), words / threads_of(job));
    if (!reason) reason = wgf_prune_fragment(job->caps, k[FRAGMENT_M], k[FRAGMENT_N], k[FRAGMENT_K]);
    if (reason) return reason;
    uint32_t rows = k[TILE_M] / k[SUBGROUPS_M], columns = k[TILE_N] / k[SUBGROUPS_N];
    if (rows > 4 * columns || columns > 4 * rows) return "a subgroup's share of its tile is a thin strip";
    return wgf_matmul_prune_tile(job, (wgf_matmul_tile){k[TILE_M], k[TILE_N], k[DEPTH], k[PARTS]});
}

const wgf_variant wgf_matmul_matrix = {
    .name = "matrix",
    .features = WGF_FEATURE_MATRIX,
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .avoid = avoid,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << PARTS,
};
