// append_kv's kernel: one dispatch, in which an invocation takes a share of one head of Q, K or V.
#include "base/sizes.h"
#include "kernel/blocks.h"
#include "kernel/simple.h"
#include "ops/append_kv/append_kv.h"
#include "ops/rope/rotation.h"

// The channels that are stored together: a run, sixteen bytes of a narrow type, or all that share a new scale.
static uint32_t share_channels(const wgf_stored *s) {
    if (s->format) return WGF_GROUP;
    if (wgf_append_kv_chooses_scales(s)) return s->scaling == WGF_SCALES_MX ? WGF_MX_BLOCK : s->channels;
    return wgf_dtype_is_float(s->dtype) ? WGF_RUN : wgf_vector_elements(s->dtype);
}

static uint64_t count_shares(const wgf_stored *s) {
    return wgf_ceil_div(s->channels, share_channels(s));
}

// Whether a share is scattered, or ends within a byte.
static bool needs_elements(const wgf_stored *s, const wgf_tensor *tensor) {
    if (s->layout == WGF_CACHE_VECTORIZED) return s->is_value || s->dtype == WGF_F32;
    return s->dtype == WGF_E2M1 && (s->channels % 2 != 0 || tensor->strides[3] != 1);
}

static void launch_cache(wgf_launch *launch, const wgf_stored *s) {
    static const char *const names[2][3] = {{"k_channels", "k_share", "k_scale_tokens"},
                                            {"v_channels", "v_share", "v_scale_tokens"}};
    launch->operands[s->slot].by_elements = needs_elements(s, &launch->operands[s->slot].tensor);
    wgf_launch_stored(launch, s);
    wgf_launch_u32(launch, names[s->is_value][0], s->channels);
    wgf_launch_u32(launch, names[s->is_value][1], share_channels(s));
    wgf_launch_u32(launch, names[s->is_value][2], s->scale_tokens ? s->scale_tokens : WGF_MAX_SIZE);
    if (!wgf_append_kv_chooses_scales(s)) return;
    // The shader has one name for the scales, whether it reads or writes them.
    wgf_operand *scales = &launch->operands[WGF_APPEND_KV_K_SCALES + s->is_value];
    scales->tensor = launch->operands[s->scales_slot].tensor;
    scales->written = true;
    launch->operands[s->scales_slot].tensor = (wgf_tensor){0};
}

static void launch_rotation(wgf_launch *launch, const wgf_append_kv_desc *d, wgf_rotary rotary) {
    wgf_launch_rotation(launch, rotary);
    wgf_launch_flag(launch, "pairs_fill_runs", d->rotary_dim / 2 % WGF_RUN == 0);
    wgf_launch_u32(launch, "table_rows", d->table_rows);
    if (!d->with_q) return;
    wgf_launch_u32(launch, "q_at_first", d->q_at_first);
    wgf_split_channels(launch, rotary, WGF_APPEND_KV_Q, "q_second", "q_copied");
    wgf_split_channels(launch, rotary, WGF_APPEND_KV_Q_OUT, "q_out_second", "q_out_copied");
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_problem *problem = job->problem;
    const wgf_append_kv_desc *d = problem->desc;
    const uint64_t *shape = problem->tensors[WGF_APPEND_KV_NEW_K].shape;
    wgf_stored k = wgf_append_kv_stored(d, WGF_APPEND_KV_K), v = wgf_append_kv_stored(d, WGF_APPEND_KV_V);
    wgf_rotary rotary = {d->head_dim, d->rotary_dim, d->pairing};
    wgf_pages pages = wgf_append_kv_pages(d);
    // Where the cache is cut between pages, each piece visits every token, but only the first may rotate Q.
    const wgf_axis *own_pages = &problem->axes[WGF_APPEND_KV_AXIS_PAGES];
    uint64_t q_heads = own_pages->first == 0 ? problem->tensors[WGF_APPEND_KV_Q].shape[2] : 0;
    uint64_t shares = shape[2] * (count_shares(&k) + count_shares(&v)) + q_heads * wgf_rotary_runs(rotary);
    uint32_t threads = job->knobs[WGF_THREADS];
    wgf_launch *launch = wgf_launch_add(launches, "ops/append_kv/plain.wgsl.jinja",
                                        wgf_ceil_div(shape[0] * shape[1] * shares, threads), threads);
    launch_cache(launch, &k);
    launch_cache(launch, &v);
    if (d->with_cos) launch_rotation(launch, d, rotary);
    wgf_launch_pages(launch, &pages);
    wgf_launch_u32(launch, "first_page", own_pages->first);
    wgf_launch_u32(launch, "own_pages", own_pages->count);
    wgf_launch_u32(launch, "shares", shares);
    wgf_launch_u32(launch, "batch", shape[0]);
    wgf_launch_u32(launch, "tokens", shape[1]);
    wgf_launch_u32(launch, "kv_heads", shape[2]);
    wgf_launch_u32(launch, "first_sequence", problem->axes[WGF_APPEND_KV_AXIS_BATCH].first);
    wgf_launch_u32(launch, "first_token", problem->axes[WGF_APPEND_KV_AXIS_TOKENS].first);
    wgf_launch_u32(launch, "all_tokens", problem->axes[WGF_APPEND_KV_AXIS_TOKENS].total);
    wgf_launch_u32(launch, "sequences", pages.sequences);
    wgf_launch_u32(launch, "keys", d->keys);
    wgf_launch_u32(launch, "lengths_before", d->lengths_before);
}

const wgf_variant wgf_append_kv_plain = WGF_SIMPLE_VARIANT("plain", build);
