// The host's side of common.wgsl.jinja.
#include "kernel/dropout.h"
#include "ops/attention/attention.h"

enum { BATCH, TOKENS, HEADS, CHANNELS };
enum { MOST_HEADS = 4, MOST_SPLITS = 128, LEAST_TILE_KEYS = 256 };

// ---- Sharing out the work

static uint64_t count_tiles(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    const wgf_attention_desc *d = problem->desc;
    uint64_t tokens = problem->tensors[kernel->own_keys ? WGF_ATTENTION_K : WGF_ATTENTION_Q].shape[TOKENS];
    uint32_t each = kernel->own_keys ? kernel->own_keys : kernel->tile.rows;
    if (kernel->takes == WGF_TAKES_SINGLES) return problem->axes[WGF_ATTENTION_AXIS_BATCH].count;
    // With variable lengths, each sequence may end in a part-filled tile: see find_work.
    return d->max_seqs ? tokens / each + d->max_seqs : wgf_ceil_div(tokens, each);
}

static uint64_t count_head_sets(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    const wgf_attention_desc *d = problem->desc;
    uint64_t a_group = kernel->own_keys ? 1 : wgf_ceil_div(d->heads / d->kv_heads, kernel->tile.heads);
    return problem->axes[WGF_ATTENTION_AXIS_KV_HEADS].count * a_group;
}

static uint64_t workgroups_a_split(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    uint64_t batch = problem->tensors[WGF_ATTENTION_Q].shape[BATCH];
    return wgf_mul_sat(batch * count_tiles(problem, kernel), count_head_sets(problem, kernel));
}

const char *wgf_attention_refuse_heads(const wgf_job *job, uint32_t lines, uint32_t heads) {
    const wgf_attention_desc *d = job->problem->desc;
    return d->heads / d->kv_heads % heads || lines % heads ? "its heads do not divide a group and a tile" : NULL;
}

// A tile of fewer queries wastes less at the edges of a mask, and at the end of a short sequence.
uint32_t wgf_attention_choose_heads(const wgf_job *job, uint32_t lines) {
    uint32_t heads = wgf_is_software(job->caps) ? 1 : MOST_HEADS;
    while (wgf_attention_refuse_heads(job, lines, heads))
        heads /= 2;
    return heads;
}

uint32_t wgf_attention_choose_splits(const wgf_job *job, wgf_attention_kernel kernel, uint32_t busy,
                                     uint64_t least_keys) {
    if (wgf_is_software(job->caps)) return 1;
    uint64_t workgroups = workgroups_a_split(job->problem, &kernel), keys = wgf_attention_most_keys(job->problem->desc);
    uint32_t splits = 1;
    for (uint32_t more = 2; more <= MOST_SPLITS; more *= 2) {
        if (wgf_mul_sat(workgroups, more) <= busy && keys / more >= least_keys) splits = more;
    }
    return splits;
}

// Splitting a tile pays only where queries are far fewer than keys.
uint32_t wgf_attention_choose_tile_splits(const wgf_job *job, wgf_attention_kernel kernel) {
    uint64_t queries = job->problem->axes[WGF_ATTENTION_AXIS_QUERIES].total;
    return wgf_attention_choose_splits(job, kernel, WGF_ATTENTION_BUSY_WORKGROUPS, wgf_max(queries, LEAST_TILE_KEYS));
}

uint32_t wgf_attention_choose_kernels(const wgf_job *job) {
    const wgf_attention_desc *d = job->problem->desc;
    bool may_mix = d->max_seqs > 1 && (d->paging || d->with_kv_starts);
    return may_mix && !wgf_is_software(job->caps) ? 2 : 1;
}

const char *wgf_attention_prune_splits(const wgf_job *job, wgf_attention_kernel kernel) {
    return wgf_prune_parts(kernel.splits, workgroups_a_split(job->problem, &kernel),
                           wgf_attention_most_keys(job->problem->desc), 32);
}

const char *wgf_attention_prune_tile(const wgf_job *job, wgf_attention_kernel kernel, uint32_t kernels) {
    if (kernels != wgf_attention_choose_kernels(job)) return "the best number of kernels changes from batch to batch";
    uint64_t queries = job->problem->axes[WGF_ATTENTION_AXIS_QUERIES].total;
    if (kernel.tile.rows * kernel.tile.heads > 32 && kernel.tile.rows >= 2 * queries)
        return "half of its tile or more would have no query";
    if (kernel.splits > 1 && wgf_attention_most_keys(job->problem->desc) / kernel.splits < queries / 2)
        return "a split would have far fewer keys than there are queries";
    return wgf_attention_prune_splits(job, kernel);
}

// ---- What the parts of the shaders read

void wgf_attention_add_codec(wgf_launch *launch, uint32_t dtype) {
    jinja_value codecs = jinja_get(launch->values, "exact_codecs");
    for (size_t i = 0; codecs.type == JINJA_LIST && i < codecs.items->count; i++) {
        if (codecs.items->values[i].string == wgf_dtype_names[dtype]) return;
    }
    jinja_append(launch->arena, codecs, jinja_string(wgf_dtype_names[dtype]));
}

// For work.wgsl.jinja.
static wgf_launch *add_launch(wgf_launches *launches, const wgf_attention_kernel *kernel) {
    static const char *const takes_names[] = {"all", "singles", "others"};
    const wgf_problem *problem = launches->job->problem;
    const wgf_attention_desc *d = problem->desc;
    const uint64_t *q = problem->tensors[WGF_ATTENTION_Q].shape;
    wgf_attention_reach reach = wgf_attention_reach_of(d);
    wgf_pages pages = wgf_attention_pages(d);
    uint64_t workgroups = wgf_mul_sat(workgroups_a_split(problem, kernel), kernel->splits);
    const wgf_variant *variant = launches->variant, no_knobs = {.knobs = (const wgf_knob[]){{0}}};
    if (kernel->is_aside) launches->variant = &no_knobs;
    wgf_launch *launch = wgf_launch_add(launches, kernel->shader, workgroups, kernel->threads);
    launches->variant = variant;
    if (kernel->is_aside)
        wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(launches->job->caps, kernel->threads));

    jinja_set(launch->arena, launch->values, "exact_codecs", jinja_list(launch->arena));
    wgf_launch_int(launch, "rows", kernel->tile.rows);
    wgf_launch_int(launch, "own_keys", kernel->own_keys);
    wgf_launch_int(launch, "heads_each", kernel->tile.heads);
    wgf_launch_int(launch, "k_runs", kernel->tile.head_dim / WGF_RUN);
    wgf_launch_int(launch, "v_runs", kernel->tile.value_dim / WGF_RUN);
    wgf_launch_name(launch, "takes", takes_names[kernel->takes]);
    wgf_launch_flag(launch, "is_split", kernel->splits > 1);
    wgf_launch_pages(launch, &pages);

    wgf_launch_u32(launch, "batch", q[BATCH]);
    wgf_launch_u32(launch, "tiles", count_tiles(problem, kernel));
    wgf_launch_u32(launch, "head_sets", count_head_sets(problem, kernel));
    wgf_launch_u32(launch, "group_size", d->heads / d->kv_heads);
    wgf_launch_u32(launch, "value_dim", d->value_dim);
    wgf_launch_u32(launch, "sequences", d->max_seqs);
    wgf_launch_u32(launch, "first_sequence", problem->axes[WGF_ATTENTION_AXIS_BATCH].first);
    wgf_launch_u32(launch, "own_sequences", problem->axes[WGF_ATTENTION_AXIS_BATCH].count);
    wgf_launch_u32(launch, "q_tokens", q[TOKENS]);
    wgf_launch_u32(launch, "kv_tokens", problem->tensors[WGF_ATTENTION_K].shape[TOKENS]);
    wgf_launch_u32(launch, "first_query", problem->axes[WGF_ATTENTION_AXIS_QUERIES].first);
    wgf_launch_u32(launch, "all_queries", d->queries);
    wgf_launch_u32(launch, "query_offset", d->query_offset);
    wgf_launch_u32(launch, "new_keys", d->new_keys);
    wgf_launch_u32(launch, "bottom_right", reach.bottom_right);
    bool rows_grow = reach.left == WGF_UNBOUNDED && reach.right != WGF_UNBOUNDED;
    wgf_launch_u32(launch, "longest_first", !kernel->is_aside && (rows_grow || kernel->takes == WGF_TAKES_SINGLES));
    return launch;
}

// Gives the shader Q's, K's and V's parts of the one bias vector as tensors [head, channel] of their own.
// The first takes the vector's place, as a launch has only so many operands.
static void split_qkv_bias(const wgf_problem *problem, wgf_launch *launch) {
    static const char *const names[] = {"q_bias", "k_bias", "v_bias"};
    const wgf_axis *kv_heads = &problem->axes[WGF_ATTENTION_AXIS_KV_HEADS];
    wgf_tensor part = problem->tensors[WGF_ATTENTION_QKV_BIAS];
    uint64_t stride = part.strides[0];
    part.rank = 2;
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++) {
        wgf_stored stored = wgf_attention_stored(problem->desc, slot);
        uint64_t group = stored.heads / kv_heads->total;
        part.shape[1] = stored.channels;
        part.strides[0] = stored.channels * stride;
        part.strides[1] = stride;
        wgf_tensor own = wgf_tensor_slice(part, 0, kv_heads->first * group, kv_heads->count * group);
        if (slot == WGF_ATTENTION_Q) {
            launch->operands[WGF_ATTENTION_QKV_BIAS] = (wgf_operand){.name = names[slot], .tensor = own};
        } else {
            wgf_launch_operand(launch, names[slot], own, false);
        }
        part.offset += stored.heads * part.strides[0];
    }
}

// For inputs.wgsl.jinja.
static void add_inputs(const wgf_problem *problem, wgf_launch *launch, wgf_attention_tile tile) {
    static const char *const scale_tokens[] = {"q_scale_tokens", "k_scale_tokens", "v_scale_tokens"};
    const wgf_attention_desc *d = problem->desc;
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++) {
        wgf_stored stored = wgf_attention_stored(d, slot);
        wgf_launch_stored(launch, &stored);
        launch->operands[slot].by_eights = wgf_dtype_is_float8(stored.dtype);
        if (stored.dtype == WGF_E5M2FNUZ || stored.dtype == WGF_E2M1) wgf_attention_add_codec(launch, stored.dtype);
        if (stored.scaling == WGF_SCALES_PER_BLOCK)
            wgf_launch_u32(launch, scale_tokens[slot], stored.scale_tokens ? stored.scale_tokens : WGF_EMPTY);
    }
    split_qkv_bias(problem, launch);
    wgf_launch_flag(launch, "is_padded", tile.head_dim != d->head_dim || tile.value_dim != d->value_dim);
    wgf_launch_u32(launch, "head_dim", d->head_dim);
}

// For masks.wgsl.jinja and scores.wgsl.jinja.
static void add_scores(const wgf_problem *problem, wgf_launch *launch) {
    const wgf_attention_desc *d = problem->desc;
    wgf_attention_reach reach = wgf_attention_reach_of(d);
    bool has_units = d->q_scaling || d->k_scaling || !wgf_dtype_is_float(d->dtype) || !wgf_dtype_is_float(d->k_dtype);
    // Outside this range of scales, the weight of a masked score would not come out as 0, or would overflow on the way.
    bool is_usual_scale = d->scale >= 1e-20F && d->scale <= 0.69F;
    wgf_launch_flag(launch, "scales_early",
                    d->with_bias || d->with_slopes || d->soft_cap > 0 || has_units || !is_usual_scale);
    wgf_launch_flag(launch, "has_soft_cap", d->soft_cap > 0);
    wgf_launch_flag(launch, "has_window", reach.left != WGF_UNBOUNDED);

    wgf_launch_u32(launch, "left", reach.left);
    wgf_launch_u32(launch, "right", reach.right);
    wgf_launch_u32(launch, "kept_keys", d->kept_keys);
    wgf_launch_u32(launch, "bias_rows",
                   problem->tensors[d->with_bias ? WGF_ATTENTION_BIAS : WGF_ATTENTION_VISIBLE].shape[2]);
    wgf_launch_u32(launch, "bias_columns", d->keys);
    wgf_launch_f32(launch, "scale", d->scale);
    wgf_launch_f32(launch, "soft_cap", d->soft_cap);
}

// For dropout.wgsl.jinja: how many blocks of random bytes a tile's rows can touch.
static uint32_t dropout_blocks(uint32_t rows) {
    enum { BLOCK = WGF_DROPOUT_BAND };
    return rows % BLOCK == 0 || BLOCK % rows == 0 ? (uint32_t)wgf_ceil_div(rows, BLOCK) : rows / BLOCK + 2;
}

uint64_t wgf_attention_dropout_memory(const wgf_attention_desc *d, wgf_attention_tile tile, uint32_t keys) {
    return d->dropout > 0 ? sizeof(uint32_t) * tile.heads * 2 * dropout_blocks(tile.rows) * keys : 0;
}

static void add_dropout(const wgf_problem *problem, wgf_launch *launch, wgf_attention_tile tile) {
    const wgf_attention_desc *d = problem->desc;
    if (!launch->operands[WGF_ATTENTION_RANDOM].tensor.dtype) return;
    wgf_launch_int(launch, "dropout_blocks", dropout_blocks(tile.rows));
    wgf_launch_u32(launch, "all_heads", d->heads);
    wgf_launch_u32(launch, "first_head", problem->axes[WGF_ATTENTION_AXIS_KV_HEADS].first * (d->heads / d->kv_heads));
    wgf_launch_dropout(launch, d->dropout, d->random_offset);
}

// ---- Launches

wgf_launch *wgf_attention_side_launch(wgf_launches *launches, wgf_attention_kernel kernel, uint32_t slots) {
    kernel.is_aside = true;
    wgf_launch *launch = add_launch(launches, &kernel);
    wgf_launch_drop(launch, ~(slots | WGF_SLOT_BIT(SEQ_STARTS) | WGF_SLOT_BIT(Q_LENGTHS)));
    wgf_launch_name(launch, "paging", "none");
    add_dropout(launches->job->problem, launch, kernel.tile);
    return launch;
}

wgf_launch *wgf_attention_main_launch(wgf_launches *launches, wgf_attention_kernel kernel, uint32_t slots) {
    const wgf_problem *problem = launches->job->problem;
    wgf_launch *launch = add_launch(launches, &kernel);
    wgf_launch_drop(launch, ~slots);
    add_inputs(problem, launch, kernel.tile);
    add_scores(problem, launch);
    add_dropout(problem, launch, kernel.tile);
    return launch;
}
