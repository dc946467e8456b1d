// Matmul in register tiles, with no optional feature.
#include "ops/matmul/matmul.h"

enum { THREADS_M, THREADS_N, DEPTH, PARTS };

static const wgf_knob knobs[] = {
    [THREADS_M] = {"threads_m", {4, 8, 16}},
    [THREADS_N] = {"threads_n", {4, 8, 16}},
    [DEPTH] = {"depth", {8, 16, 32}},
    [PARTS] = {"parts", {WGF_MATMUL_PARTS}},
    {0},
};

static wgf_matmul_tile tile_of(const wgf_job *job) {
    return (wgf_matmul_tile){job->knobs[THREADS_M] * WGF_RUN, job->knobs[THREADS_N] * WGF_RUN, job->knobs[DEPTH],
                             job->knobs[PARTS]};
}

static bool uses_f16_runs(const wgf_job *job) {
    return wgf_matmul_allows_f16_runs(job->problem->desc) && (job->caps->features & WGF_FEATURE_F16);
}

static const char *refuse(const wgf_job *job) {
    if (wgf_matmul_refuse_making_a(job)) return wgf_matmul_refuse_making_a(job);
    wgf_matmul_tile tile = tile_of(job);
    uint64_t threads = (uint64_t)job->knobs[THREADS_M] * job->knobs[THREADS_N];
    uint64_t element_bytes = uses_f16_runs(job) ? 2 : 4;
    return wgf_refuse_workgroup(job->caps, threads, 2 * element_bytes * (tile.m + tile.n) * tile.depth);
}

static void choose_knobs(wgf_job *job) {
    bool is_software = wgf_is_software(job->caps);
    // The large tile reads least, but only a problem with enough of them fills a GPU.
    bool is_large = !is_software && job->caps->max_workgroup_size >= 256 && wgf_matmul_fills_gpu(job, 128, 128);
    job->knobs[THREADS_M] = job->knobs[THREADS_N] = is_large ? 16 : 8;
    const wgf_matmul_desc *d = job->problem->desc;
    if (wgf_matmul_is_thin(job)) {
        job->knobs[THREADS_M] = d->m <= 32 ? 4 : 8;
        job->knobs[THREADS_N] = d->m <= 32 ? 16 : 8;
    }
    job->knobs[PARTS] = wgf_matmul_choose_parts(job, tile_of(job).m, tile_of(job).n);
    job->knobs[DEPTH] = uses_f16_runs(job) ? WGF_F16_RUN : 16;
    if (is_software || refuse(job)) job->knobs[DEPTH] = 8;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_launch *launch =
        wgf_matmul_launch(job, launches, "ops/matmul/tiled.wgsl.jinja", job->knobs[THREADS_M] * job->knobs[THREADS_N],
                          tile_of(job), wgf_matmul_runs_along_k(job->problem, WGF_MATMUL_A));
    wgf_launch_flag(launch, "f16_runs", uses_f16_runs(job));
}

static const char *prune(const wgf_job *job) {
    return wgf_matmul_prune_tile(job, tile_of(job));
}

const wgf_variant wgf_matmul_tiled = {
    .name = "tiled",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << PARTS,
};
