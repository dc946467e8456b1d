// The backward pass in register tiles: standard WGSL, faster with subgroups.
#include "ops/attention_backward/backward.h"

enum { THREADS, STEP, BUFFERS };

enum { TEAM_LINES = 4 };

static const wgf_knob knobs[] = {
    [THREADS] = {"threads", {32, 64, 128, 256}}, [STEP] = {"step", {8, 16, 32}}, [BUFFERS] = {"buffers", {1, 2}}, {0}};

// A member has one run of each line: of the four tensors of the key pass, that is 128 registers.
static uint32_t team_of(const wgf_job *job) {
    return (uint32_t)wgf_max(wgf_ceil_pow2(wgf_ceil_div(wgf_backward_widest(job), WGF_RUN)), 4);
}

static bool team_shuffles(const wgf_job *job) {
    return wgf_shuffle_width(job->caps, job->knobs[THREADS]) >= team_of(job);
}

static wgf_backward_kernel kernel_of(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    wgf_backward_pass pass = {k[THREADS], k[THREADS] / team_of(job) * TEAM_LINES, k[STEP]};
    return (wgf_backward_kernel){"ops/attention_backward/tiled.wgsl.jinja", team_of(job) * WGF_RUN,
                                 .passes = {pass, pass}};
}

static const char *refuse(const wgf_job *job) {
    const uint32_t *k = job->knobs;
    wgf_backward_kernel kernel = kernel_of(job);
    uint64_t dropout = wgf_max(wgf_backward_dropout_memory(job, &kernel, WGF_QUERY_PASS),
                               wgf_backward_dropout_memory(job, &kernel, WGF_KEY_PASS));
    uint64_t bytes = k[BUFFERS] * (sizeof(float) * 2 * k[STEP] * kernel.width + dropout);
    if (!team_shuffles(job)) bytes += sizeof(float) * k[THREADS] * TEAM_LINES * 4;
    return wgf_refuse_workgroup(job->caps, k[THREADS], bytes);
}

static void choose_knobs(wgf_job *job) {
    uint32_t *k = job->knobs;
    k[THREADS] = 128;
    k[STEP] = 8;
    k[BUFFERS] = 2;
    if (refuse(job)) k[BUFFERS] = 1;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    wgf_backward_kernel kernel = kernel_of(job);
    wgf_launch *passes[WGF_PASSES];
    wgf_backward_launch(launches, &kernel, passes);
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++) {
        wgf_launch_int(passes[pass], "team", team_of(job));
        wgf_launch_int(passes[pass], "shuffle_width", team_shuffles(job) ? team_of(job) : 1);
    }
}

const wgf_variant wgf_attention_backward_tiled = {
    .name = "tiled",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
};
