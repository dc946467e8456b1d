// The host's side of common.wgsl.jinja.
#include "ops/attention/attention.h"

// Gives the shader Q's, K's and V's parts of the one bias vector as tensors [head, channel] of their own.
static void split_qkv_bias(const wgf_problem *problem, wgf_launch *launch) {
    static const char *const names[] = {"q_bias", "k_bias", "v_bias"};
    const wgf_axis *kv_heads = &problem->axes[WGF_ATTENTION_AXIS_KV_HEADS];
    wgf_tensor part = problem->tensors[WGF_ATTENTION_QKV_BIAS];
    uint64_t stride = part.strides[0];
    part.rank = 2;
    launch->operands[WGF_ATTENTION_QKV_BIAS].tensor.dtype = 0;
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++) {
        const uint64_t *shape = problem->tensors[slot].shape;
        uint64_t group = shape[2] / kv_heads->count;
        part.shape[1] = shape[3];
        part.strides[0] = shape[3] * stride;
        part.strides[1] = stride;
        wgf_launch_operand(launch, names[slot], wgf_tensor_slice(part, 0, kv_heads->first * group, shape[2]), false);
        part.offset += kv_heads->total * group * part.strides[0];
    }
}

wgf_launch *wgf_attention_launch(const wgf_job *job, wgf_launches *launches, const char *shader, uint32_t threads,
                                 wgf_attention_tile tile) {
    const wgf_problem *problem = job->problem;
    const wgf_attention_desc *d = problem->desc;
    const uint64_t *q = problem->tensors[WGF_ATTENTION_Q].shape;
    // With variable lengths, each sequence may end in a part-filled tile: see find_work.
    uint64_t tiles = d->max_seqs ? q[1] / tile.rows + d->max_seqs : wgf_ceil_div(q[1], tile.rows);
    wgf_launch *launch = wgf_launch_add(launches, shader, q[0] * q[2] * tiles, threads);
    split_qkv_bias(problem, launch);

    wgf_launch_int(launch, "rows", tile.rows);
    wgf_launch_int(launch, "k_runs", tile.head_dim / WGF_RUN);
    wgf_launch_int(launch, "v_runs", tile.value_dim / WGF_RUN);
    wgf_launch_flag(launch, "is_padded", tile.head_dim != d->head_dim || tile.value_dim != d->value_dim);
    // Outside this range of scales, the weight of a masked score would not come out as 0, or would overflow on the way.
    wgf_launch_flag(launch, "scales_early", d->with_bias || d->scale < 1e-20F || d->scale > 0.69F);

    wgf_launch_u32(launch, "tiles", tiles);
    wgf_launch_u32(launch, "heads", q[2]);
    wgf_launch_u32(launch, "group_size", d->heads / d->kv_heads);
    wgf_launch_u32(launch, "head_dim", d->head_dim);
    wgf_launch_u32(launch, "value_dim", d->value_dim);
    wgf_launch_u32(launch, "sequences", d->max_seqs);
    wgf_launch_u32(launch, "first_sequence", problem->axes[WGF_ATTENTION_AXIS_BATCH].first);
    wgf_launch_u32(launch, "own_sequences", problem->axes[WGF_ATTENTION_AXIS_BATCH].count);
    wgf_launch_u32(launch, "q_tokens", q[1]);
    wgf_launch_u32(launch, "kv_tokens", problem->tensors[WGF_ATTENTION_K].shape[1]);
    wgf_launch_u32(launch, "first_query", problem->axes[WGF_ATTENTION_AXIS_QUERIES].first);
    wgf_launch_u32(launch, "all_queries", d->queries);
    wgf_launch_u32(launch, "bias_rows", problem->tensors[WGF_ATTENTION_BIAS].shape[2]);
    wgf_launch_u32(launch, "bias_columns", d->keys);
    wgf_launch_u32(launch, "mask", d->mask);
    wgf_launch_f32(launch, "scale", d->scale);
    return launch;
}
