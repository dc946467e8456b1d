// The backward pass on the matrix units.
#include "ops/attention_backward/backward.h"

// Each pass has these knobs.
enum { BAND, BANDS, STEP, BUFFERS, PASS_KNOBS };
enum { FRAGMENT_M, FRAGMENT_N, FRAGMENT_K, PARTNERS, QUERY_KNOBS, KEY_KNOBS = QUERY_KNOBS + PASS_KNOBS };

// clang-format off
#define KNOBS_OF(first, prefix) \
    [(first) + BAND] = {prefix "band", {8, 16, 32, 64}}, [(first) + BANDS] = {prefix "bands", {1, 2, 3, 4, 6, 8}}, \
    [(first) + STEP] = {prefix "step", {8, 16, 32, 64}}, [(first) + BUFFERS] = {prefix "buffers", {2, 3}}
// clang-format on

static const wgf_knob knobs[] = {
    [FRAGMENT_M] = {"fragment_m", {8, 16, 32}},
    [FRAGMENT_N] = {"fragment_n", {8, 16, 32}},
    [FRAGMENT_K] = {"fragment_k", {8, 16, 32}},
    [PARTNERS] = {"key_partners", {1, 2}},
    KNOBS_OF(QUERY_KNOBS, "query_"),
    KNOBS_OF(KEY_KNOBS, "key_"),
    {0},
};

static uint32_t first_knob(uint32_t pass) {
    return pass == WGF_KEY_PASS ? KEY_KNOBS : QUERY_KNOBS;
}

// Inputs and results pass through the tile of scores, which takes two steps' worth of f16 channels at a time.
static wgf_backward_kernel kernel_of(const wgf_job *job) {
    wgf_backward_kernel kernel = {"ops/attention_backward/matrix.wgsl.jinja", wgf_backward_widest(job),
                                  .narrows_terms = true};
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        const uint32_t *k = job->knobs + first_knob(pass);
        kernel.passes[pass] =
            (wgf_backward_pass){2 * k[BANDS] * job->caps->max_subgroup_size, k[BANDS] * k[BAND], k[STEP]};
        kernel.width = (uint32_t)wgf_round_up(kernel.width, (uint64_t)2 * k[STEP]);
    }
    return kernel;
}

// The three tiles that the shader declares, with their padding.
static uint64_t workgroup_bytes(const wgf_job *job, const wgf_backward_kernel *kernel, uint32_t pass) {
    uint64_t lines = kernel->passes[pass].lines, step = kernel->passes[pass].step;
    uint64_t streamed = job->knobs[first_knob(pass) + BUFFERS] * step * (2 * kernel->width / WGF_RUN + 1);
    uint64_t scores =
        pass == WGF_KEY_PASS ? wgf_max(step * (lines / 2 + 2), lines * (step / 2 + 1)) : lines * (step / 2 + 2);
    uint64_t terms = pass == WGF_KEY_PASS ? step * (lines / 4 + 1) : lines * (step / WGF_RUN | 1);
    return 16 * (streamed + scores + terms) + wgf_backward_dropout_memory(job, kernel, pass);
}

static const char *refuse_pass(const wgf_job *job, uint32_t pass) {
    const uint32_t *all = job->knobs, *k = all + first_knob(pass);
    wgf_backward_kernel kernel = kernel_of(job);
    wgf_backward_pass own = kernel.passes[pass];
    uint64_t side = wgf_max(all[FRAGMENT_M], all[FRAGMENT_N]);
    if (k[BAND] % side || k[STEP] % side || k[STEP] % all[FRAGMENT_K])
        return "its band or its step is not whole fragments";
    if (pass == WGF_KEY_PASS && k[BANDS] % all[PARTNERS]) return "its partners do not divide its bands";
    if (own.threads % (pass == WGF_KEY_PASS ? own.step : own.lines) || own.lines * own.step / 4 % own.threads)
        return "its invocations cannot share a step's scores evenly";
    return wgf_refuse_workgroup(job->caps, own.threads, workgroup_bytes(job, &kernel, pass));
}

static const char *refuse(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    const uint32_t *k = job->knobs;
    uint32_t dtype = d->out_dtype == WGF_F16 ? wgf_attention_widest_dtype(d) : d->out_dtype;
    const char *reason = wgf_refuse_fragment(job->caps, dtype, k[FRAGMENT_M], k[FRAGMENT_N], k[FRAGMENT_K]);
    for (uint32_t pass = 0; pass < WGF_PASSES && !reason; pass++)
        reason = refuse_pass(job, pass);
    return reason;
}

static void choose_knobs(wgf_job *job) {
    const wgf_fragment *fragment = wgf_best_fragment(job->caps);
    if (!fragment) return;
    uint32_t *all = job->knobs, lanes = job->caps->max_subgroup_size, widest = wgf_backward_widest(job);
    uint64_t side = wgf_max(fragment->m, fragment->n);
    all[FRAGMENT_M] = fragment->m;
    all[FRAGMENT_N] = fragment->n;
    all[FRAGMENT_K] = fragment->k;
    all[PARTNERS] = 1;
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        uint32_t *k = all + first_knob(pass);
        // A band's inputs and gradients stay in registers. Past 128 channels, only a low band's fit.
        k[BAND] = (uint32_t)wgf_max(wgf_min(widest > 128 ? lanes / 2 : lanes, 32), side);
        k[STEP] = (uint32_t)wgf_max(wgf_max(side, fragment->k), WGF_RUN * lanes / k[BAND]);
        k[BANDS] = 4;
        k[BUFFERS] = 2;
    }
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        for (uint32_t *bands = all + first_knob(pass) + BANDS; *bands > 1 && refuse_pass(job, pass);)
            --*bands;
    }
    if (widest > 64 && all[KEY_KNOBS + BANDS] % 2 == 0) all[PARTNERS] = 2;
    all[QUERY_KNOBS + BUFFERS] = 3;
    if (refuse_pass(job, WGF_QUERY_PASS)) all[QUERY_KNOBS + BUFFERS] = 2;
}

static const char *avoid(const wgf_job *job) {
    return wgf_avoid_matrix(job->caps);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_backward_kernel kernel = kernel_of(job);
    wgf_launch *passes[WGF_PASSES];
    wgf_backward_launch(launches, &kernel, passes);
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        wgf_launch_int(passes[pass], "band", job->knobs[first_knob(pass) + BAND]);
        wgf_launch_int(passes[pass], "buffers", job->knobs[first_knob(pass) + BUFFERS]);
    }
}

// Each of a band's two subgroups holds one of its inputs in f16, and a gradient in f32: half of one in the query pass.
static const char *prune(const wgf_job *job) {
    const uint32_t *all = job->knobs;
    wgf_backward_kernel kernel = kernel_of(job);
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        const uint32_t *k = all + first_knob(pass);
        uint64_t a_line = kernel.width / 2 + kernel.width / (pass == WGF_KEY_PASS ? 1 : 2) + k[STEP];
        uint64_t words = k[BAND] * a_line / job->caps->max_subgroup_size;
        if (wgf_prune_registers(kernel.passes[pass].threads, words)) return wgf_too_many_registers;
    }
    return wgf_prune_fragment(job->caps, all[FRAGMENT_M], all[FRAGMENT_N], all[FRAGMENT_K]);
}

const wgf_variant wgf_attention_backward_matrix = {
    .name = "matrix",
    .features = WGF_FEATURE_MATRIX,
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .avoid = avoid,
    .build = build,
    .prune = prune,
};
