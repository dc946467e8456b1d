// The backward pass with no optional feature and no workgroup memory.
#include "kernel/simple.h"
#include "ops/attention_backward/backward.h"

static void build(const wgf_job *job, wgf_launches *launches) {
    uint32_t threads = job->knobs[WGF_THREADS];
    wgf_backward_kernel kernel = {"ops/attention_backward/plain.wgsl.jinja",
                                  (uint32_t)wgf_round_up(wgf_backward_widest(job), WGF_RUN),
                                  .passes = {{threads, threads, WGF_RUN}, {threads, threads, 1}}};
    wgf_launch *passes[WGF_PASSES];
    wgf_backward_launch(launches, &kernel, passes);
}

const wgf_variant wgf_attention_backward_plain = WGF_SIMPLE_VARIANT("plain", build);
