// Attention in register tiles: standard WGSL, faster with subgroups.
#include "ops/attention/attention.h"

enum { THREADS, TEAM, KEYS, BUFFERS, HEADS, SPLITS, KERNELS };

enum { TEAM_ROWS = 4 };

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {32, 64, 128, 256}}, [TEAM] = {"team", {4, 8, 16}},
    [KEYS] = {"keys", {4, 8, 16, 32}},           [BUFFERS] = {"buffers", {1, 2}},
    [HEADS] = WGF_ATTENTION_HEADS_KNOB,          [SPLITS] = WGF_ATTENTION_SPLITS_KNOB,
    [KERNELS] = WGF_ATTENTION_KERNELS_KNOB,      {0},
};

static uint32_t lines_of(const wgf_job *job) {
    return job->knobs[THREADS] / job->knobs[TEAM] * TEAM_ROWS;
}

static wgf_attention_tile tile_of(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t unit = job->knobs[TEAM] * WGF_RUN;
    return (wgf_attention_tile){lines_of(job) / job->knobs[HEADS], job->knobs[HEADS],
                                (uint32_t)wgf_round_up(d->head_dim, unit), (uint32_t)wgf_round_up(d->value_dim, unit)};
}

static wgf_attention_kernel kernel_of(const wgf_job *job, wgf_attention_takes takes) {
    return (wgf_attention_kernel){"ops/attention/tiled.wgsl.jinja", job->knobs[THREADS], tile_of(job),
                                  job->knobs[SPLITS], .takes = takes};
}

// The lanes that one team, or two, can count on sharing a subgroup; 1 if the teams must use workgroup memory.
static uint32_t shuffle_width(const wgf_job *job) {
    uint32_t width = wgf_shuffle_width(job->caps, job->knobs[THREADS]), team = job->knobs[TEAM];
    return width < team ? 1 : (uint32_t)wgf_min(width, (uint64_t)2 * team);
}

static bool uses_f16_runs(const wgf_job *job) {
    return wgf_attention_allows_f16_runs(job->problem->desc) && (job->caps->features & WGF_FEATURE_F16);
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    const char *reason = wgf_attention_refuse_heads(job, lines_of(job), k[HEADS]);
    if (reason) return reason;
    wgf_attention_tile tile = tile_of(job);
    if (uses_f16_runs(job) && tile.head_dim / k[TEAM] > WGF_F16_RUN) return "a member's channels are too long a run";
    uint64_t floats = (uint64_t)k[BUFFERS] * k[KEYS] * (tile.head_dim + tile.value_dim) / (uses_f16_runs(job) ? 2 : 1);
    if (shuffle_width(job) == 1) floats += (uint64_t)k[THREADS] * TEAM_ROWS * 4;
    uint64_t dropout = k[BUFFERS] * wgf_attention_dropout_memory(job->problem->desc, tile, k[KEYS]);
    return wgf_refuse_workgroup(job->caps, k[THREADS], floats * sizeof(float) + dropout);
}

static void choose_knobs(wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t *k = job->knobs;
    k[HEADS] = 1;
    // Up to two runs of each of four rows, of both Q and the output: 128 registers.
    k[TEAM] =
        (uint32_t)wgf_max(4, wgf_ceil_pow2(wgf_ceil_div(wgf_max(d->head_dim, d->value_dim), (uint64_t)2 * WGF_RUN)));
    // More rows share each staged tile, but a short sequence cannot fill them.
    bool is_large = !wgf_is_software(job->caps) && (k[TEAM] > 4 || d->queries >= 1024);
    k[THREADS] = is_large ? wgf_usual_threads(job->caps) : 128;
    k[KEYS] = wgf_is_software(job->caps) ? 4 : 16;
    k[BUFFERS] = 2;
    // Longer runs are flushed less often; but past 64 channels a step of 32 keys is half as fast.
    if (uses_f16_runs(job) && k[TEAM] == 4 && !wgf_is_software(job->caps)) {
        k[THREADS] = 128;
        k[KEYS] = WGF_F16_RUN;
        k[BUFFERS] = 1;
    }
    while (refuse(job) && k[KEYS] > 4)
        k[KEYS] /= 2;
    if (refuse(job)) k[THREADS] = 128;
    if (refuse(job)) k[BUFFERS] = 1;
    k[HEADS] = wgf_attention_choose_heads(job, lines_of(job));
    k[SPLITS] = wgf_attention_choose_tile_splits(job, kernel_of(job, WGF_TAKES_ALL));
    k[KERNELS] = wgf_attention_choose_kernels(job);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_attention_takes takes = wgf_attention_hand_over(launches, job->knobs[KERNELS]);
    wgf_launch *launch = wgf_attention_launch(launches, kernel_of(job, takes));
    wgf_launch_int(launch, "shuffle_width", shuffle_width(job));
    wgf_launch_flag(launch, "f16_runs", uses_f16_runs(job));
}

static const char *prune(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    const uint32_t *k = job->knobs;
    wgf_attention_kernel kernel = kernel_of(job, WGF_TAKES_ALL);
    uint64_t a_row = (kernel.tile.head_dim + kernel.tile.value_dim) / k[TEAM] + k[KEYS] / 2;
    const char *reason = wgf_prune_registers(k[THREADS], TEAM_ROWS * a_row);
    if (reason) return reason;
    if (k[TEAM] > 4 && k[TEAM] * WGF_RUN >= 2 * wgf_max(d->head_dim, d->value_dim))
        return "half of its team or more would have no channel";
    return wgf_attention_prune_tile(job, kernel, k[KERNELS]);
}

const wgf_variant wgf_attention_tiled = {
    .name = "tiled",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << SPLITS | 1 << KERNELS,
};
