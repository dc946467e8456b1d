// What attention's variants share, in both passes. They see Q, K, V and OUT as [batch, token, head, channel], however
// these are stored.
#ifndef WGF_OPS_ATTENTION_ATTENTION_H
#define WGF_OPS_ATTENTION_ATTENTION_H

#include "base/sizes.h"
#include "kernel/caps.h"
#include "ops/cache/cache.h"

#include <wgflash/ops/attention.h>

extern const wgf_field wgf_attention_fields[];

// The slots that both passes have.
// clang-format off
#define WGF_ATTENTION_SLOTS(is_forward) \
    [WGF_ATTENTION_Q] = {.name = "q"}, \
    [WGF_ATTENTION_K] = {.name = "k"}, \
    [WGF_ATTENTION_V] = {.name = "v"}, \
    [WGF_ATTENTION_OUT] = {"out", .output = (is_forward)}, \
    [WGF_ATTENTION_SEQ_STARTS] = {"seq_starts", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_KV_STARTS] = {"kv_starts", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_QKV_BIAS] = {.name = "qkv_bias"}, \
    [WGF_ATTENTION_BIAS] = {.name = "bias"}, \
    [WGF_ATTENTION_LSE] = {"lse", .output = (is_forward), .by_elements = true}, \
    [WGF_ATTENTION_VISIBLE] = {.name = "visible"}, \
    [WGF_ATTENTION_SLOPES] = {"slopes", .by_elements = true}, \
    [WGF_ATTENTION_SINKS] = {"sinks", .by_elements = true}, \
    [WGF_ATTENTION_Q_LENGTHS] = {"q_lengths", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_KV_LENGTHS] = {"kv_lengths", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_PAGE_TABLE] = {"page_table", .by_elements = true}, \
    [WGF_ATTENTION_PAGE_STARTS] = {"page_starts", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_LAST_PAGE_LENGTHS] = {"last_page_lengths", .by_elements = true, .steers = true}, \
    [WGF_ATTENTION_Q_SCALES] = {"q_scales", .by_elements = true}, \
    [WGF_ATTENTION_K_SCALES] = {"k_scales", .by_elements = true}, \
    [WGF_ATTENTION_V_SCALES] = {"v_scales", .by_elements = true}, \
    [WGF_ATTENTION_RANDOM] = {"random", .by_elements = true}, \
    [WGF_ATTENTION_DROPOUT_BYTES] = {"dropout_bytes", .output = true, .by_elements = true}
// clang-format on

extern const wgf_variant wgf_attention_decode, wgf_attention_matrix, wgf_attention_tiled, wgf_attention_plain;
extern const wgf_variant *const wgf_attention_variants[];

// The axes along which a problem can be cut. Heads go in whole groups, one for each key head.
enum { WGF_ATTENTION_AXIS_BATCH = 1, WGF_ATTENTION_AXIS_KV_HEADS, WGF_ATTENTION_AXIS_QUERIES };

#define WGF_SLOT_BIT(name) (1U << WGF_ATTENTION_##name)

// ---- Reading a desc whose defaults are filled in

wgf_status wgf_attention_describe(wgf_problem *problem, wgf_error *error);

// Declares three slots from `first` on as Q, K and V are, and `out` as OUT is.
wgf_status wgf_attention_declare_tokens(wgf_problem *problem, uint32_t first, uint32_t out, wgf_error *error);

// Declares a slot of BIAS's shape.
void wgf_attention_declare_scores(wgf_problem *problem, uint32_t slot, uint32_t dtype);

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

// The type of an input that f16 cannot stand in for, or else f16. Narrower types are widened to it.
uint32_t wgf_attention_widest_dtype(const wgf_attention_desc *d);

// Whether the caller allows f16 runs, and the tensors are such that they apply.
static inline bool wgf_attention_allows_f16_runs(const wgf_attention_desc *d) {
    return d->f16_runs && d->dtype == WGF_F16 && d->k_dtype == WGF_F16 && d->v_dtype == WGF_F16 && !d->with_qkv_bias &&
           !d->q_scaling && !d->k_scaling && !d->v_scaling;
}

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
    uint32_t own_keys; // if not 0, a workgroup takes this many keys in place of a tile, and meets the tiles in turn
    bool is_aside;     // it serves any variant, so it has no knobs, and its workgroups go in plain order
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

// What the variants' `prune` share: of a kernel's splits, and of those and its tile.
const char *wgf_attention_prune_splits(const wgf_job *job, wgf_attention_kernel kernel);
const char *wgf_attention_prune_tile(const wgf_job *job, wgf_attention_kernel kernel, uint32_t kernels);

// The workgroup memory that dropout.wgsl.jinja takes for one step's keys.
uint64_t wgf_attention_dropout_memory(const wgf_attention_desc *d, wgf_attention_tile tile, uint32_t keys);

// Adds a launch with a workgroup for each tile and split, and what all parts of common.wgsl.jinja read. Of the
// problem's tensors it has those whose bits are in `slots`.
wgf_launch *wgf_attention_main_launch(wgf_launches *launches, wgf_attention_kernel kernel, uint32_t slots);

// The same for one that is aside, and reads only work.wgsl.jinja and dropout.wgsl.jinja. It has the queries' lengths
// too.
wgf_launch *wgf_attention_side_launch(wgf_launches *launches, wgf_attention_kernel kernel, uint32_t slots);

// Makes the shader include a narrow type's exact conversions.
void wgf_attention_add_codec(wgf_launch *launch, uint32_t dtype);

// The forward pass: adds and returns a main launch, with others to write dropout's bytes and to combine the splits.
wgf_launch *wgf_attention_launch(wgf_launches *launches, wgf_attention_kernel kernel);

// If a variant's knob asks for two kernels, adds decode's launches. Returns what is left for the variant.
wgf_attention_takes wgf_attention_hand_over(wgf_launches *launches, uint32_t kernels);

#endif
