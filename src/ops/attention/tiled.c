// Attention in register tiles: standard WGSL, faster with subgroups.
#include "ops/attention/attention.h"

enum { THREADS, TEAM, KEYS, BUFFERS };

enum { TEAM_ROWS = 4 };

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {32, 64, 128, 256}},
    [TEAM] = {"team", {4, 8, 16}},
    [KEYS] = {"keys", {4, 8, 16, 32}},
    [BUFFERS] = {"buffers", {1, 2}},
    {0},
};

static wgf_attention_tile tile_of(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t unit = job->knobs[TEAM] * WGF_RUN;
    return (wgf_attention_tile){job->knobs[THREADS] / job->knobs[TEAM] * TEAM_ROWS,
                                (uint32_t)wgf_round_up(d->head_dim, unit), (uint32_t)wgf_round_up(d->value_dim, unit)};
}

static bool team_shuffles(const wgf_job *job) {
    return wgf_shuffle_width(job->caps, job->knobs[THREADS]) >= job->knobs[TEAM];
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    wgf_attention_tile tile = tile_of(job);
    uint64_t floats = (uint64_t)k[BUFFERS] * k[KEYS] * (tile.head_dim + tile.value_dim);
    if (!team_shuffles(job)) floats += (uint64_t)k[THREADS] * TEAM_ROWS * 4;
    return wgf_refuse_workgroup(job->caps, k[THREADS], floats * sizeof(float));
}

static void choose_knobs(wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    uint32_t *k = job->knobs;
    // Up to two runs of each of four rows, of both Q and the output: 128 registers.
    k[TEAM] =
        (uint32_t)wgf_max(4, wgf_ceil_pow2(wgf_ceil_div(wgf_max(d->head_dim, d->value_dim), (uint64_t)2 * WGF_RUN)));
    // More rows share each staged tile, but a short sequence cannot fill them.
    bool is_large = !wgf_is_software(job->caps) && (k[TEAM] > 4 || d->queries >= 1024);
    k[THREADS] = is_large ? wgf_usual_threads(job->caps) : 128;
    k[KEYS] = wgf_is_software(job->caps) ? 4 : 16;
    k[BUFFERS] = 2;
    while (refuse(job) && k[KEYS] > 4)
        k[KEYS] /= 2;
    if (refuse(job)) k[THREADS] = 128;
    if (refuse(job)) k[BUFFERS] = 1;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_launch *launch =
        wgf_attention_launch(job, launches, "ops/attention/tiled.wgsl.jinja", job->knobs[THREADS], tile_of(job));
    wgf_launch_int(launch, "shuffle_width", team_shuffles(job) ? job->knobs[TEAM] : 1);
}

const wgf_variant wgf_attention_tiled = {"tiled", 0, knobs, choose_knobs, refuse, NULL, build};
