// The host's side of common.wgsl.jinja and combine.wgsl.jinja.
#include "ops/attention/attention.h"

enum { BATCH, TOKENS, HEADS, CHANNELS };
enum { MOST_HEADS = 4, MOST_SPLITS = 128, LEAST_TILE_KEYS = 256 };

// ---- Sharing out the work

static uint64_t count_tiles(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    const wgf_attention_desc *d = problem->desc;
    uint64_t tokens = problem->tensors[WGF_ATTENTION_Q].shape[TOKENS];
    if (kernel->takes == WGF_TAKES_SINGLES) return problem->axes[WGF_ATTENTION_AXIS_BATCH].count;
    // With variable lengths, each sequence may end in a part-filled tile: see find_work.
    return d->max_seqs ? tokens / kernel->tile.rows + d->max_seqs : wgf_ceil_div(tokens, kernel->tile.rows);
}

static uint64_t count_head_sets(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    const wgf_attention_desc *d = problem->desc;
    return problem->axes[WGF_ATTENTION_AXIS_KV_HEADS].count * wgf_ceil_div(d->heads / d->kv_heads, kernel->tile.heads);
}

static uint64_t workgroups_a_split(const wgf_problem *problem, const wgf_attention_kernel *kernel) {
    uint64_t batch = problem->tensors[WGF_ATTENTION_Q].shape[BATCH];
    return wgf_mul_sat(batch * count_tiles(problem, kernel), count_head_sets(problem, kernel));
}

// Lengths are read on the GPU, and tiles under a causal mask differ, so each counts as the longest that there can be.
static uint64_t workgroup_operations(const wgf_attention_desc *d, const wgf_attention_kernel *kernel) {
    wgf_attention_tile tile = kernel->tile;
    uint64_t keys = wgf_attention_most_keys(d) + tile.rows - 1; // a window moves on with each row
    uint64_t a_key = (uint64_t)tile.rows * tile.heads * 2 * (tile.head_dim + tile.value_dim);
    return a_key * wgf_ceil_div(keys, kernel->splits);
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

// ---- What the parts of the shaders read

static void add_codec(wgf_launch *launch, uint32_t dtype) {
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
    wgf_launch *launch = wgf_launch_add(launches, kernel->shader, workgroups, kernel->threads);

    jinja_set(launch->arena, launch->values, "exact_codecs", jinja_list(launch->arena));
    wgf_launch_int(launch, "rows", kernel->tile.rows);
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
    wgf_launch_u32(launch, "bottom_right", reach.bottom_right);
    bool rows_grow = reach.left == WGF_UNBOUNDED && reach.right != WGF_UNBOUNDED;
    wgf_launch_u32(launch, "longest_first", rows_grow || kernel->takes == WGF_TAKES_SINGLES);
    return launch;
}

// Gives the shader Q's, K's and V's parts of the one bias vector as tensors [head, channel] of their own.
static void split_qkv_bias(const wgf_problem *problem, wgf_launch *launch) {
    static const char *const names[] = {"q_bias", "k_bias", "v_bias"};
    const wgf_axis *kv_heads = &problem->axes[WGF_ATTENTION_AXIS_KV_HEADS];
    wgf_tensor part = problem->tensors[WGF_ATTENTION_QKV_BIAS];
    uint64_t stride = part.strides[0];
    part.rank = 2;
    launch->operands[WGF_ATTENTION_QKV_BIAS].tensor.dtype = 0;
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++) {
        wgf_stored stored = wgf_attention_stored(problem->desc, slot);
        uint64_t group = stored.heads / kv_heads->total;
        part.shape[1] = stored.channels;
        part.strides[0] = stored.channels * stride;
        part.strides[1] = stride;
        wgf_tensor own = wgf_tensor_slice(part, 0, kv_heads->first * group, kv_heads->count * group);
        wgf_launch_operand(launch, names[slot], own, false);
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
        if (stored.dtype == WGF_E5M2FNUZ || stored.dtype == WGF_E2M1) add_codec(launch, stored.dtype);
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

// For results.wgsl.jinja, in the launch that writes the operator's outputs.
static void add_results(const wgf_attention_desc *d, wgf_launch *launch) {
    wgf_launch_name(launch, "out_type", wgf_dtype_names[d->out_dtype]);
    wgf_launch_flag(launch, "has_out_scale", d->out_scale != 1);
    wgf_launch_f32(launch, "out_scale", d->out_scale);
    if (wgf_dtype_is_float(d->out_dtype)) return;
    launch->operands[WGF_ATTENTION_OUT].tensor.dtype = WGF_U8;
    launch->operands[WGF_ATTENTION_OUT].by_elements = true;
    add_codec(launch, d->out_dtype);
}

// ---- Splits

// Whether only the combining launch needs the slot, and whether it does not need it at all.
static bool is_for_results(uint32_t slot) {
    return slot == WGF_ATTENTION_OUT || slot == WGF_ATTENTION_LSE || slot == WGF_ATTENTION_SINKS;
}

static bool is_for_finding_rows(uint32_t slot) {
    return slot == WGF_ATTENTION_SEQ_STARTS || slot == WGF_ATTENTION_Q_LENGTHS;
}

static void add_partials(wgf_launch *launch, const wgf_tensor partials[2], uint32_t splits, bool written) {
    wgf_launch_operand(launch, "partial_out", partials[0], written);
    wgf_launch_operand(launch, "summaries", partials[1], written);
    launch->operands[launch->operand_count - 1].by_elements = true;
    wgf_launch_u32(launch, "splits", splits);
}

static void add_combine(wgf_launches *launches, const wgf_attention_kernel *of, const wgf_tensor partials[2]) {
    const wgf_job *job = launches->job;
    uint32_t value_dim = (uint32_t)partials[0].shape[CHANNELS];
    wgf_attention_kernel kernel = {
        "ops/attention/combine.wgsl.jinja", wgf_is_software(job->caps) ? 64 : 128, {1, 1, 0, value_dim}, 1, of->takes};
    // The variant's knobs mean nothing here, and its fragments would need a feature.
    const wgf_variant *variant = launches->variant;
    launches->variant = &(wgf_variant){.knobs = (const wgf_knob[]){{0}}};
    wgf_launch *launch = add_launch(launches, &kernel);
    launches->variant = variant;
    for (uint32_t slot = 0; slot < launch->operand_count; slot++) {
        if (!is_for_results(slot) && !is_for_finding_rows(slot)) launch->operands[slot].tensor.dtype = 0;
    }
    wgf_launch_name(launch, "paging", "none");
    wgf_launch_int(launch, "run_slots", wgf_ceil_pow2(value_dim / WGF_RUN));
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, kernel.threads));
    add_partials(launch, partials, of->splits, false);
    add_results(job->problem->desc, launch);
}

wgf_launch *wgf_attention_launch(wgf_launches *launches, wgf_attention_kernel kernel) {
    const wgf_problem *problem = launches->job->problem;
    const wgf_attention_desc *d = problem->desc;
    const uint64_t *q = problem->tensors[WGF_ATTENTION_Q].shape;
    uint64_t rows = kernel.takes == WGF_TAKES_SINGLES ? count_tiles(problem, &kernel) : q[TOKENS];
    uint64_t shape[] = {q[BATCH], rows, q[HEADS], wgf_round_up(d->value_dim, WGF_RUN)};
    uint64_t split_bytes = wgf_max(sizeof(float) * shape[BATCH] * shape[TOKENS] * shape[HEADS] * shape[CHANNELS], 1);
    kernel.splits =
        (uint32_t)wgf_max(wgf_min(kernel.splits, launches->job->caps->max_binding_bytes / 2 / split_bytes), 1);

    wgf_launch *launch = add_launch(launches, &kernel);
    launch->workgroup_operations = workgroup_operations(d, &kernel);
    add_inputs(problem, launch, kernel.tile);
    add_scores(problem, launch);
    if (kernel.splits == 1) {
        wgf_launch_operand(launch, "partial_out", (wgf_tensor){0}, false);
        add_results(d, launch);
        return launch;
    }

    wgf_tensor partials[2];
    shape[BATCH] *= kernel.splits;
    partials[0] = wgf_launch_scratch(launches, WGF_F32, shape, WGF_MAX_RANK);
    shape[CHANNELS] = 2;
    partials[1] = wgf_launch_scratch(launches, WGF_F32, shape, WGF_MAX_RANK);
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (is_for_results(slot)) launch->operands[slot].tensor.dtype = 0;
    }
    add_partials(launch, partials, kernel.splits, true);
    add_combine(launches, &kernel, partials);
    return launch;
}
