// Rope's kernel, and the frequencies that it is given.
#include "base/sizes.h"
#include "kernel/simple.h"
#include "ops/rope/rope.h"
#include "ops/rope/rotation.h"

#include <math.h>

#define TURN 6.283185307179586

// An invocation works out its angles once, for this many heads.
enum { HEADS_EACH = 4 };

// YaRN: the pair that makes this many turns within the original context.
static double pair_turning(const wgf_rope_desc *d, double turns) {
    return d->rotary_dim * log(d->original_context / (TURN * turns)) / (2 * log((double)d->freq_base));
}

static double turns_per_position(const wgf_rope_desc *d, uint32_t pair) {
    double unscaled = 0; // the share of the pair's own frequency
    if (d->ext_factor != 0) {
        double low = fmax(0, floor(pair_turning(d, d->beta_fast)));
        double high = fmin(d->rotary_dim - 1, ceil(pair_turning(d, d->beta_slow)));
        unscaled = d->ext_factor * (1 - fmin(fmax((pair - low) / fmax(0.001, high - low), 0), 1));
    }
    return pow(d->freq_base, -2.0 * pair / d->rotary_dim) * ((1 - unscaled) * d->freq_scale + unscaled) / TURN;
}

// Each as [high word, low word, exponent]: a 56-bit whole number times a power of two.
static jinja_value list_frequencies(wgf_arena *arena, const wgf_rope_desc *d) {
    jinja_value list = jinja_list(arena);
    for (uint32_t pair = 0; pair < d->rotary_dim / 2; pair++) {
        int exponent = 0;
        int64_t digits = (int64_t)ldexp(frexp(turns_per_position(d, pair), &exponent), 56);
        jinja_value item = jinja_list(arena);
        jinja_append(arena, item, jinja_int(digits >> 32));
        jinja_append(arena, item, jinja_int(digits & UINT32_MAX));
        jinja_append(arena, item, jinja_int(exponent - 56));
        jinja_append(arena, list, item);
    }
    return list;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const wgf_rope_desc *d = job->problem->desc;
    const uint64_t *shape = job->problem->tensors[WGF_ROPE_X].shape;
    wgf_rotary rotary = {d->head_dim, d->rotary_dim, d->pairing};
    uint64_t invocations = shape[0] * shape[1] * wgf_ceil_div(shape[2], HEADS_EACH) * wgf_rotary_runs(rotary);
    uint32_t threads = job->knobs[WGF_THREADS];
    wgf_launch *launch =
        wgf_launch_add(launches, "ops/rope/plain.wgsl.jinja", wgf_ceil_div(invocations, threads), threads);
    wgf_launch_rotation(launch, rotary);
    wgf_split_channels(launch, rotary, WGF_ROPE_X, "x_second", "x_copied");
    wgf_split_channels(launch, rotary, WGF_ROPE_OUT, "out_second", "out_copied");

    wgf_launch_int(launch, "heads_each", HEADS_EACH);
    if (!d->with_cos) jinja_set(launch->arena, launch->values, "frequencies", list_frequencies(launch->arena, d));
    wgf_launch_u32(launch, "batch", shape[0]);
    wgf_launch_u32(launch, "tokens", shape[1]);
    wgf_launch_u32(launch, "heads", shape[2]);
    wgf_launch_u32(launch, "first_token", job->problem->axes[WGF_ROPE_AXIS_TOKENS].first);
    wgf_launch_u32(launch, "table_rows", d->table_rows);
    wgf_launch_u32(launch, "first_row", job->problem->axes[WGF_ROPE_AXIS_TABLE_ROWS].first);
    wgf_launch_u32(launch, "own_rows", job->problem->axes[WGF_ROPE_AXIS_TABLE_ROWS].count);
    wgf_launch_f32(launch, "direction", d->backward ? -1 : 1);
    wgf_launch_f32(launch, "gain",
                   (float)(d->attn_factor * (d->ext_factor != 0 ? 1 - 0.1 * log((double)d->freq_scale) : 1)));
}

const wgf_variant wgf_rope_plain = WGF_SIMPLE_VARIANT("plain", build);
