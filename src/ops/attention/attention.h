// What attention's variants share. They see Q, K, V and OUT as [batch, token, head, channel], however these are stored.
#ifndef WGF_OPS_ATTENTION_ATTENTION_H
#define WGF_OPS_ATTENTION_ATTENTION_H

#include "base/sizes.h"
#include "kernel/caps.h"
#include "ops/cache/cache.h"

#include <wgflash/ops/attention.h>

extern const wgf_variant wgf_attention_decode, wgf_attention_matrix, wgf_attention_tiled, wgf_attention_plain;
extern const wgf_variant *const wgf_attention_variants[];

// The axes along which a problem can be cut. Heads go in whole groups, one for each key head.
enum { WGF_ATTENTION_AXIS_BATCH = 1, WGF_ATTENTION_AXIS_KV_HEADS, WGF_ATTENTION_AXIS_QUERIES };

// ---- Reading a desc whose defaults are filled in

wgf_status wgf_attention_describe(wgf_problem *problem, wgf_error *error);

static inline uint32_t wgf_attention_sequences(const wgf_attention_desc *d) {
    return d->max_seqs ? d->max_seqs : d->batch;
}

static inline wgf_pages wgf_attention_pages(const wgf_attention_desc *d) {
    return WGF_PAGES_OF(d, WGF_ATTENTION_KV_LENGTHS, wgf_attention_sequences(d));
}

// For the slot of Q, K, V or OUT.
wgf_stored wgf_attention_stored(const wgf_attention_desc *d, uint32_t slot);

// How far a query sees on each side of its diagonal, under the window and the mask together.
typedef struct wgf_attention_reach {
    uint32_t left, right; // or WGF_UNBOUNDED
    bool bottom_right;
} wgf_attention_reach;

wgf_attention_reach wgf_attention_reach_of(const wgf_attention_desc *d);

// The most keys that a query can see.
uint64_t wgf_attention_most_keys(const wgf_attention_desc *d);

// ---- Launching

// What a workgroup takes: query rows of `heads` heads, with both head sizes padded to what the kernel computes in.
typedef struct wgf_attention_tile {
    uint32_t rows, heads, head_dim, value_dim;
} wgf_attention_tile;

// Which sequences of variable length a launch takes. A single has one query.
typedef enum wgf_attention_takes { WGF_TAKES_ALL, WGF_TAKES_SINGLES, WGF_TAKES_OTHERS } wgf_attention_takes;

typedef struct wgf_attention_kernel {
    const char *shader;
    uint32_t threads;
    wgf_attention_tile tile;
    uint32_t splits;
    wgf_attention_takes takes;
} wgf_attention_kernel;

// Knobs of several variants: how many heads of a group share a tile; how many workgroups share out a row's keys; and
// whether `decode` takes the singles.
// clang-format off
#define WGF_ATTENTION_HEADS_KNOB {"heads", {1, 2, 4, 8}}
#define WGF_ATTENTION_SPLITS_KNOB {"splits", {1, 2, 3, 4, 8, 16, 32, 64, 128}}
#define WGF_ATTENTION_KERNELS_KNOB {"kernels", {1, 2}}
// clang-format on

// For a tile of so many rows in all.
uint32_t wgf_attention_choose_heads(const wgf_job *job, uint32_t lines);
const char *wgf_attention_refuse_heads(const wgf_job *job, uint32_t lines, uint32_t heads);

enum { WGF_ATTENTION_BUSY_WORKGROUPS = 256 };

// Enough splits for up to `busy` workgroups, as long as each has `least_keys`.
uint32_t wgf_attention_choose_splits(const wgf_job *job, wgf_attention_kernel kernel, uint32_t busy,
                                     uint64_t least_keys);
uint32_t wgf_attention_choose_tile_splits(const wgf_job *job, wgf_attention_kernel kernel);
uint32_t wgf_attention_choose_kernels(const wgf_job *job);

// Adds a launch with a workgroup for each tile and split, and all that common.wgsl.jinja reads; and after it, one that
// combines the splits. Returns the first.
wgf_launch *wgf_attention_launch(wgf_launches *launches, wgf_attention_kernel kernel);

// If a variant's knob asks for two kernels, adds decode's launches. Returns what is left for the variant.
wgf_attention_takes wgf_attention_hand_over(wgf_launches *launches, uint32_t kernels);

#endif
