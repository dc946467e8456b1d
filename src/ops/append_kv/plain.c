// append_kv's kernel: one dispatch, in which an invocation takes a share of one head of Q, K or V.
#include "base/sizes.h"
#include "kernel/simple.h"
#include "ops/append_kv/append_kv.h"

static uint64_t count_shares(const wgf_append_kv_desc *d, uint32_t slot) {
    wgf_stored stored = wgf_append_kv_stored(d, slot);
    return wgf_ceil_div(stored.channels, wgf_append_kv_share(&stored));
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *problem = job->problem;
    const wgf_append_kv_desc *d = problem->desc;
    const uint64_t *shape = problem->tensors[WGF_APPEND_KV_NEW_K].shape;
    wgf_rotary rotary = {d->head_dim, d->rotary_dim, d->pairing};
    uint64_t shares = shape[2] * (count_shares(d, WGF_APPEND_KV_K) + count_shares(d, WGF_APPEND_KV_V)) +
                      wgf_append_kv_q_heads(problem) * wgf_rotary_runs(rotary);
    uint32_t threads = job->knobs[WGF_THREADS];
    wgf_launch *launch = wgf_launch_add(launches, "ops/append_kv/plain.wgsl.jinja",
                                        wgf_ceil_div(shape[0] * shape[1] * shares, threads), threads);
    wgf_append_kv_launch(launch, problem);
    wgf_launch_u32(launch, "shares", shares);
    if (!d->with_q) return;
    wgf_split_channels(launch, rotary, WGF_APPEND_KV_Q, "q_second", "q_copied");
    wgf_split_channels(launch, rotary, WGF_APPEND_KV_Q_OUT, "q_out_second", "q_out_copied");
}

const wgf_variant wgf_append_kv_plain = WGF_SIMPLE_VARIANT("plain", build);
