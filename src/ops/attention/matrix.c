// Attention on the matrix units.
#include "ops/attention/attention.h"

enum { FRAGMENT_M, FRAGMENT_N, FRAGMENT_K, BAND, BANDS, PARTNERS, KEYS, LEAD, HEADS, SPLITS, KERNELS };

static const wgf_knob knobs[] = {
    [FRAGMENT_M] = {"fragment_m", {8, 16, 32}},
    [FRAGMENT_N] = {"fragment_n", {8, 16, 32}},
    [FRAGMENT_K] = {"fragment_k", {8, 16, 32}},
    [BAND] = {"band", {8, 16, 32, 64}},
    [BANDS] = {"bands", {1, 2, 3, 4, 6, 8}},
    [PARTNERS] = {"partners", {1, 2, 4}},
    [KEYS] = {"keys", {16, 32, 64}},
    [LEAD] = {"lead", {1, 2}}, // phases by which the fetch of K precedes its staging
    [HEADS] = WGF_ATTENTION_HEADS_KNOB,
    [SPLITS] = WGF_ATTENTION_SPLITS_KNOB,
    [KERNELS] = WGF_ATTENTION_KERNELS_KNOB,
    {0},
};

static uint32_t threads_of(const wgf_job *job) {
    return job->knobs[BANDS] * job->knobs[PARTNERS] * job->caps->max_subgroup_size;
}

static uint32_t lines_of(const wgf_job *job) {
    return job->knobs[BANDS] * job->knobs[BAND];
}

// The output passes through the tile of scores, as many columns at a time as a step has keys.
static wgf_attention_tile tile_of(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    const uint32_t *k = job->knobs;
    return (wgf_attention_tile){lines_of(job) / k[HEADS], k[HEADS],
                                (uint32_t)wgf_round_up(d->head_dim, wgf_max(k[FRAGMENT_K], 16)),
                                (uint32_t)wgf_round_up(d->value_dim, k[KEYS])};
}

static wgf_attention_kernel kernel_of(const wgf_job *job, wgf_attention_takes takes) {
    return (wgf_attention_kernel){"ops/attention/matrix.wgsl.jinja", threads_of(job), tile_of(job), job->knobs[SPLITS],
                                  .takes = takes};
}

// The four tiles that the shader declares, with their padding, and one flag.
static uint64_t workgroup_bytes(const wgf_job *job) {
    wgf_attention_tile tile = tile_of(job);
    uint64_t keys = job->knobs[KEYS];
    uint64_t k_and_v = keys * (tile.head_dim / WGF_RUN + 1) + keys * (tile.value_dim / WGF_RUN + 1);
    uint64_t scores_and_weights = lines_of(job) * (keys / 4 + 2) + lines_of(job) * (keys / WGF_RUN + 1);
    return 16 * (k_and_v + scores_and_weights + 1) +
           wgf_attention_dropout_memory(job->problem->desc, tile, job->knobs[KEYS]);
}

static const char *refuse(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    const uint32_t *k = job->knobs;
    const char *reason =
        wgf_refuse_fragment(job->caps, wgf_attention_widest_dtype(d), k[FRAGMENT_M], k[FRAGMENT_N], k[FRAGMENT_K]);
    if (!reason) reason = wgf_attention_refuse_heads(job, lines_of(job), k[HEADS]);
    if (reason) return reason;
    if (k[BAND] % k[FRAGMENT_M] || k[KEYS] % (k[PARTNERS] * k[FRAGMENT_N]) || k[KEYS] % k[FRAGMENT_K]) {
        return "its band or its keys are not whole fragments";
    }
    uint32_t parts = k[PARTNERS] * job->caps->max_subgroup_size / k[BAND];
    if (parts == 0 || k[KEYS] % (parts * WGF_RUN)) return "its invocations cannot share a step's scores in whole runs";
    if (threads_of(job) % (k[KEYS] / 4)) return "its invocations cannot stage whole rows of Q";
    return wgf_refuse_workgroup(job->caps, threads_of(job), workgroup_bytes(job));
}

static void choose_knobs(wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    const wgf_fragment *fragment = wgf_best_fragment(job->caps);
    if (!fragment) return;
    uint32_t *k = job->knobs;
    k[HEADS] = 1;
    uint32_t lanes = job->caps->max_subgroup_size;
    uint64_t widest = wgf_max(d->head_dim, d->value_dim);
    k[FRAGMENT_M] = fragment->m;
    k[FRAGMENT_N] = fragment->n;
    k[FRAGMENT_K] = fragment->k;
    // Q and the output stay in registers, so wider heads take two subgroups to a band, and then a lower band.
    k[PARTNERS] = widest > 64 || lanes < fragment->m ? 2 : 1;
    k[BAND] = (uint32_t)wgf_max(wgf_min(widest > 160 ? lanes / 2 : lanes, 32), fragment->m);
    uint64_t least_keys = wgf_max(wgf_max((uint64_t)k[PARTNERS] * fragment->n, fragment->k), 16);
    k[KEYS] = (uint32_t)wgf_max(least_keys, k[PARTNERS] * lanes / k[BAND] * WGF_RUN);
    k[LEAD] = widest > 64 || d->max_seqs ? 2 : 1;
    for (k[BANDS] = 4; k[BANDS] > 1 && refuse(job);)
        k[BANDS]--;
    k[HEADS] = wgf_attention_choose_heads(job, lines_of(job));
    k[SPLITS] = wgf_attention_choose_tile_splits(job, kernel_of(job, WGF_TAKES_ALL));
    k[KERNELS] = wgf_attention_choose_kernels(job);
}

static const char *guard(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    // With f16 queries, the caller vouches for the range.
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V && d->dtype != WGF_F16; slot++) {
        wgf_stored stored = wgf_attention_stored(d, slot);
        if (wgf_stored_scales_vary(&stored) || (stored.scaling && d->with_qkv_bias))
            return "scaled values may lie beyond the range of f16";
    }
    return NULL;
}

static const char *avoid(const wgf_job *job) {
    return wgf_avoid_matrix(job->caps);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_attention_launch(launches, kernel_of(job, wgf_attention_hand_over(launches, job->knobs[KERNELS])));
}

// A subgroup holds its band of Q in f16, and its share of the band's output and scores in f32.
static const char *prune(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    wgf_attention_kernel kernel = kernel_of(job, WGF_TAKES_ALL);
    uint64_t a_line = kernel.tile.head_dim / 2 + (kernel.tile.value_dim + k[KEYS]) / k[PARTNERS];
    const char *reason = wgf_prune_registers(kernel.threads, k[BAND] * a_line / job->caps->max_subgroup_size);
    if (!reason) reason = wgf_prune_fragment(job->caps, k[FRAGMENT_M], k[FRAGMENT_N], k[FRAGMENT_K]);
    return reason ? reason : wgf_attention_prune_tile(job, kernel, k[KERNELS]);
}

const wgf_variant wgf_attention_matrix = {
    .name = "matrix",
    .features = WGF_FEATURE_MATRIX,
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .guard = guard,
    .avoid = avoid,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << SPLITS | 1 << KERNELS,
};
