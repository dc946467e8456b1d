// project_kv's kernel: the teams of matmul's `rows`, and then append_kv's stores.
#include "base/sizes.h"
#include "kernel/caps.h"
#include "ops/project_kv/key.h"
#include "ops/project_kv/project_kv.h"

enum { ROWS, THREADS, TEAM, SHARE };

enum { MOST_ROWS = 8, SMALL_WEIGHTS = 2 << 20 };

static const wgf_knob knobs[] = {
    [ROWS] = {"rows", {1, 2, 4, MOST_ROWS}},
    [THREADS] = {"threads", {32, 64, 128, 256}},
    [TEAM] = {"team", {8, 16, 32, 64, 128, 256}},
    [SHARE] = {"share", {WGF_RUN, WGF_GROUP}},
    {0},
};

// A workgroup takes `span` channels of a head's first half, and the same of its second.
typedef struct cut {
    uint32_t half, span;
} cut;

// What is rotated together, or stored together, must be in one workgroup. Failing a finer cut, that takes a whole head.
static cut cut_of(const wgf_project_kv_desc *d) {
    wgf_stored k = wgf_append_kv_stored(d, WGF_APPEND_KV_K), v = wgf_append_kv_stored(d, WGF_APPEND_KV_V);
    uint32_t half = (uint32_t)wgf_ceil_div(wgf_max(d->head_dim, d->value_dim), 2 * WGF_RUN) * WGF_RUN;
    uint32_t span = (uint32_t)wgf_max(wgf_append_kv_share(&k), wgf_append_kv_share(&v));
    bool keeps_pairs = !d->with_cos || d->pairing == WGF_PAIRING_INTERLEAVED || d->rotary_dim == 2 * half;
    bool keeps_shares = span % WGF_RUN == 0 && span % wgf_append_kv_share(&k) == 0 &&
                        span % wgf_append_kv_share(&v) == 0 && half % span == 0;
    return (cut){half, keeps_pairs && keeps_shares ? span : half};
}

static uint32_t own_runs(const wgf_project_kv_desc *d) {
    return 2 * cut_of(d).span / WGF_RUN;
}

static uint64_t count_tokens(const wgf_problem *problem) {
    return problem->axes[WGF_APPEND_KV_AXIS_BATCH].count * problem->axes[WGF_APPEND_KV_AXIS_TOKENS].count;
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    const wgf_project_kv_desc *d = job->problem->desc;
    if (k[TEAM] > k[THREADS]) return "its team is larger than its workgroup";
    uint64_t sums = sizeof(float) * (d->with_gain ? 12 : 8) * k[THREADS];
    return wgf_refuse_workgroup(job->caps, k[THREADS],
                                sums + wgf_elements_bytes(d->dtype, (uint64_t)k[ROWS] * own_runs(d) * WGF_RUN));
}

// The time is that of one invocation, so each takes as little as it can. Small weights come from the cache the second
// time, which lets it take fewer tokens too.
static void choose_knobs(wgf_job *job) {
    const wgf_project_kv_desc *d = job->problem->desc;
    uint32_t *k = job->knobs;
    bool is_software = wgf_is_software(job->caps);
    bool is_small = wgf_project_kv_columns(d) * d->width <= SMALL_WEIGHTS, takes_few = is_software || is_small;
    k[SHARE] = d->weights_format && (is_software || !is_small) ? WGF_GROUP : WGF_RUN;
    k[ROWS] = (uint32_t)wgf_min(wgf_ceil_pow2(count_tokens(job->problem)), takes_few ? 2 : MOST_ROWS);
    uint64_t teams = wgf_min(wgf_ceil_pow2(own_runs(d)), 8);
    uint64_t members = wgf_max(wgf_ceil_pow2(d->width / k[SHARE]), 16);
    uint32_t most = is_software ? 32 : 256;
    do {
        k[THREADS] = (uint32_t)wgf_min(teams * members, most);
        k[TEAM] = (uint32_t)wgf_max(k[THREADS] / teams, 8);
        most /= 2;
    } while (most >= 32 && refuse(job));
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *problem = job->problem;
    const wgf_project_kv_desc *d = problem->desc;
    const uint32_t *k = job->knobs;
    cut of_head = cut_of(d);
    uint64_t q_heads = wgf_append_kv_q_heads(problem), heads = q_heads + 2 * (uint64_t)d->kv_heads;
    uint64_t workgroups = wgf_ceil_div(count_tokens(problem), k[ROWS]) * heads * (of_head.half / of_head.span);
    wgf_launch *launch = wgf_launch_add(launches, "ops/project_kv/rows.wgsl.jinja", workgroups, k[THREADS]);
    launch->workgroup_operations = 4 * (uint64_t)of_head.span * k[ROWS] * d->width;
    wgf_append_kv_launch(launch, problem);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, k[THREADS]));
    wgf_launch_int(launch, "span", of_head.span);
    wgf_launch_flag(launch, "quantized", d->weights_format != WGF_BLOCKS_NONE);
    if (d->weights_format) wgf_launch_blocks(launch, WGF_PROJECT_KV_WEIGHTS, d->weights_format);
    if (d->with_gain) wgf_launch_f32(launch, "epsilon", d->epsilon);
    wgf_launch_u32(launch, "half", of_head.half);
    wgf_launch_u32(launch, "heads", d->heads);
    wgf_launch_u32(launch, "first_head", d->heads - q_heads);
    wgf_launch_u32(launch, "columns", wgf_project_kv_columns(d));
    wgf_launch_u32(launch, "width", d->width);
}

static const char *prune(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    const wgf_project_kv_desc *d = job->problem->desc;
    if (k[SHARE] == WGF_GROUP && !d->weights_format) return "its weights have no groups";
    if (k[ROWS] / 2 >= count_tokens(job->problem)) return "half of its rows or more would have no token";
    return k[THREADS] / k[TEAM] / 2 >= own_runs(d) ? "half of its teams or more would be idle" : NULL;
}

// The time goes to the product. The cache matters only by how many runs it gives a workgroup.
void wgf_project_kv_key(const wgf_problem *problem, wgf_key *key) {
    const wgf_project_kv_desc *d = problem->desc;
    wgf_key_option(key, "%s", wgf_dtype_names[d->dtype]);
    if (d->weights_format) wgf_key_option(key, "%s", wgf_block_format_names[d->weights_format]);
    if (d->with_gain) wgf_key_option(key, "gain");
    if (d->width % WGF_RUN) wgf_key_option(key, "ragged");
    wgf_key_option(key, "rows%u", (unsigned)wgf_min(wgf_ceil_pow2(count_tokens(problem)), MOST_ROWS));
    wgf_key_option(key, "runs%u", (unsigned)own_runs(d));
    wgf_key_add_size(key, "columns", WGF_SIZE_PARALLEL, wgf_project_kv_columns(d), 512);
    wgf_key_add_size(key, "width", WGF_SIZE_NEAR, d->width, 8192);
    key->plenty = 1 << 15;
}

const wgf_variant wgf_project_kv_rows = {
    .name = "rows",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
    .prune = prune,
};
