// Matmul for a few rows, where reading B is all that counts.
#include "ops/matmul/matmul.h"

enum { ROWS, THREADS, TEAM, SHARE };

enum { MOST_ROWS = 8, SMALL_B = 2 << 20 };

static const wgf_knob knobs[] = {
    [ROWS] = {"rows", {1, 2, 4, MOST_ROWS}},
    [THREADS] = {"threads", {64, 128, 256}},
    [TEAM] = {"team", {8, 16, 32, 64, 128, 256}},
    [SHARE] = {"share", {WGF_RUN, WGF_GROUP}},
    {0},
};

// How much of k a member of a team takes at a time.
static uint32_t share_of(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    return d->b_format ? job->knobs[SHARE] : WGF_RUN;
}

// Such a B has too few tiles for the other variants to fill a GPU, and comes from the cache the second time.
static bool has_small_b(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    return !wgf_is_software(job->caps) && (uint64_t)d->n * d->k <= SMALL_B;
}

// With a few rows the time is that of one invocation, so each takes less. With more it goes to adding up the teams'
// sums, which shuffles alone can do for a small team.
static void suit_small_b(wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    uint32_t *k = job->knobs;
    bool takes_two_steps = k[TEAM] == k[THREADS] && d->k > k[TEAM] * share_of(job);
    if (d->m == 1 && takes_two_steps && job->caps->max_workgroup_size >= 256) k[TEAM] = k[THREADS] = 256;
    k[ROWS] = (uint32_t)wgf_min(k[ROWS], d->m <= 4 ? 2 : 4);
    if (d->m > MOST_ROWS) k[TEAM] = (uint32_t)wgf_min(k[TEAM], 32);
}

static void choose_knobs(wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    bool is_software = wgf_is_software(job->caps);
    job->knobs[ROWS] = (uint32_t)wgf_min(wgf_ceil_pow2(d->m), is_software ? 2 : MOST_ROWS);
    job->knobs[THREADS] = is_software ? 64 : 128;
    // A whole group takes the fewest loads, but four times as long to decode, and a small B waits for one invocation.
    job->knobs[SHARE] = d->b_format && !has_small_b(job) ? WGF_GROUP : WGF_RUN;
    // Where B's runs lie across k, four teams side by side read 64 bytes or more of each of its lines.
    uint32_t most = job->knobs[THREADS] / (wgf_matmul_runs_along_k(job->problem, WGF_MATMUL_B) ? 1 : 4);
    // With columns enough to fill a GPU, a small team is faster for quantized weights: it adds up its sums less often.
    if (d->b_format && d->n >= 8192) most = 32;
    job->knobs[TEAM] = is_software ? 8 : (uint32_t)wgf_min(wgf_max(wgf_ceil_pow2(d->k / share_of(job)), 8), most);
    if (has_small_b(job)) suit_small_b(job);
}

static const char *refuse(const wgf_job *job) {
    if (job->knobs[TEAM] > job->knobs[THREADS]) return "its team is larger than its workgroup";
    const wgf_matmul_desc *d = job->problem->desc;
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS],
                                sizeof(float) * (d->with_gain ? 12 : 8) * job->knobs[THREADS]);
}

static const char *avoid(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    if (wgf_matmul_refuse_making_a(job)) return NULL;
    return d->m > (has_small_b(job) ? 2 : 1) * MOST_ROWS ? "it reads B again for every 8 rows" : NULL;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const uint32_t *k = job->knobs;
    wgf_matmul_tile tile = {k[ROWS], k[THREADS] / k[TEAM] * WGF_RUN, k[TEAM] * share_of(job), 1};
    wgf_launch *launch = wgf_matmul_launch(job, launches, "ops/matmul/rows.wgsl.jinja", k[THREADS], tile, true);
    const wgf_matmul_desc *d = job->problem->desc;
    if (d->with_gain) wgf_launch_f32(launch, "epsilon", d->epsilon);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, k[THREADS]));
}

static const char *prune(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    if (job->knobs[SHARE] == WGF_GROUP && !d->b_format) return "its weights have no groups";
    return job->knobs[ROWS] / 2 >= d->m ? "half of its rows or more would lie outside the output" : NULL;
}

const wgf_variant wgf_matmul_rows = {
    .name = "rows",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .avoid = avoid,
    .build = build,
    .prune = prune,
};
