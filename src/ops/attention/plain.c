// Attention with no optional feature and no workgroup memory.
#include "ops/attention/attention.h"

enum { THREADS, SPLITS };

static const wgf_knob knobs[] = {[THREADS] = {"threads", {32, 64, 128}}, [SPLITS] = WGF_ATTENTION_SPLITS_KNOB, {0}};

static void choose_knobs(wgf_job *job) {
    job->knobs[THREADS] = 64;
    job->knobs[SPLITS] = 1;
}

static const char *refuse(const wgf_job *job) {
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS], 0);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_attention_desc *d = job->problem->desc;
    wgf_attention_tile tile = {job->knobs[THREADS], 1, (uint32_t)wgf_round_up(d->head_dim, WGF_RUN),
                               (uint32_t)wgf_round_up(d->value_dim, WGF_RUN)};
    wgf_attention_launch(launches, (wgf_attention_kernel){"ops/attention/plain.wgsl.jinja", job->knobs[THREADS], tile,
                                                          job->knobs[SPLITS], .takes = WGF_TAKES_ALL});
}

static const char *prune(const wgf_job *job) {
    if (!wgf_is_software(job->caps)) return "its invocations share nothing that they load, which is slow on any GPU";
    return job->knobs[SPLITS] > 1 ? "a software adapter is full without splits" : NULL;
}

const wgf_variant wgf_attention_plain = {
    .name = "plain",
    .knobs = knobs,
    .choose_knobs = choose_knobs,
    .refuse = refuse,
    .build = build,
    .prune = prune,
    .host_knobs = 1 << SPLITS,
};
