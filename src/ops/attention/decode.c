// Attention for one query at a time, at the speed of memory.
#include "ops/attention/attention.h"

enum { THREADS, TEAM, QUADS, SPLITS };

enum { HEADS_EACH = 4, MOST_QUERIES = 4, MOST_RUNS_EACH = 4, LEAST_KEYS = 128, FEW_KEYS = 256 };

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {32, 64, 128, 256}},
    [TEAM] = {"team", {4, 8, 16}},
    [QUADS] = {"quads", {1, 2, 4}},
    [SPLITS] = WGF_ATTENTION_SPLITS_KNOB,
    {0},
};

static wgf_attention_kernel kernel_of(const wgf_job *job, wgf_attention_takes takes) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t unit = job->knobs[TEAM] * WGF_RUN;
    wgf_attention_tile tile = {1, HEADS_EACH, (uint32_t)wgf_round_up(d->head_dim, unit),
                               (uint32_t)wgf_round_up(d->value_dim, unit)};
    return (wgf_attention_kernel){"ops/attention/decode.wgsl.jinja", job->knobs[THREADS], tile, job->knobs[SPLITS],
                                  .takes = takes};
}

static void choose(wgf_job *job, wgf_attention_takes takes) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t *k = job->knobs;
    uint64_t runs = wgf_ceil_div(wgf_max(d->head_dim, d->value_dim), WGF_RUN);
    k[THREADS] = wgf_is_software(job->caps) ? 32 : 128;
    k[TEAM] = (uint32_t)wgf_min(wgf_max(wgf_ceil_pow2(runs), 4), 16);
    // Wide types need as many keys in flight as the registers hold. Narrow ones are bound by decoding, and gain more
    // from twice the workgroups.
    bool is_narrow = !wgf_dtype_is_float(d->k_dtype), is_f32 = d->k_dtype == WGF_F32 || d->v_dtype == WGF_F32;
    k[QUADS] = is_narrow || is_f32 || runs > k[TEAM] || wgf_is_software(job->caps) ? 1 : 2;
    wgf_attention_kernel kernel = kernel_of(job, takes);
    uint32_t busy = WGF_ATTENTION_BUSY_WORKGROUPS * (is_narrow ? 2 : 1);
    k[SPLITS] = wgf_attention_choose_splits(job, kernel, busy, LEAST_KEYS);
    // A few small heads cannot use the memory's bandwidth. Their time is that of one step, so the step is kept short.
    if (runs <= 8 && wgf_attention_choose_splits(job, kernel, busy, 0) >= 64) k[QUADS] = 1;
    // Whether it splits at all must not depend on the keys, or a growing sequence would need a new pipeline.
    if (k[SPLITS] == 1 && wgf_attention_choose_splits(job, kernel, busy, 0) > 1) k[SPLITS] = 2;
    // But a page table's capacity stays the same, and a few keys take less time than a second dispatch.
    if (d->paging && wgf_attention_most_keys(d) <= FEW_KEYS) k[SPLITS] = 1;
}

static void choose_knobs(wgf_job *job) {
    choose(job, WGF_TAKES_ALL);
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    wgf_attention_tile tile = kernel_of(job, WGF_TAKES_ALL).tile;
    if (wgf_max(tile.head_dim, tile.value_dim) > (uint64_t)MOST_RUNS_EACH * k[TEAM] * WGF_RUN)
        return "its team is too small for the heads";
    uint64_t floats = 5 + (wgf_shuffle_width(job->caps, k[THREADS]) < k[TEAM] ? 4 * HEADS_EACH : 0);
    return wgf_refuse_workgroup(job->caps, k[THREADS], sizeof(float) * floats * k[THREADS]);
}

static const char *avoid(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    bool has_few = d->max_seqs ? d->max_tokens <= d->max_seqs : d->queries <= MOST_QUERIES;
    return has_few ? NULL : "it reads K and V again for every query";
}

static void add_launches(const wgf_job *job, wgf_launches *launches, wgf_attention_takes takes) {
    wgf_launch *launch = wgf_attention_launch(launches, kernel_of(job, takes));
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, job->knobs[THREADS]));
}

static void build(const wgf_job *job, wgf_launches *launches) {
    add_launches(job, launches, WGF_TAKES_ALL);
}

wgf_attention_takes wgf_attention_hand_over(wgf_launches *launches, uint32_t kernels) {
    const wgf_job *own_job = launches->job;
    const wgf_variant *own_variant = launches->variant;
    const wgf_attention_desc *d = own_job->problem->desc;
    if (kernels == 1 || d->max_seqs == 0) return WGF_TAKES_ALL;
    wgf_job job = {.problem = own_job->problem, .caps = own_job->caps};
    choose(&job, WGF_TAKES_SINGLES);
    if (refuse(&job)) return WGF_TAKES_ALL;
    launches->job = &job;
    launches->variant = &wgf_attention_decode;
    add_launches(&job, launches, WGF_TAKES_SINGLES);
    launches->job = own_job;
    launches->variant = own_variant;
    return WGF_TAKES_OTHERS;
}

static const char *prune(const wgf_job *job) {
    return wgf_attention_prune_splits(job, kernel_of(job, WGF_TAKES_ALL));
}

const wgf_variant wgf_attention_decode = {
    .name = "decode",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .avoid = avoid,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << SPLITS,
};
