// The launches of the forward pass: the host's side of results.wgsl.jinja, combine.wgsl.jinja and bytes.wgsl.jinja.
#include "ops/attention/attention.h"

enum { BATCH, TOKENS, HEADS, CHANNELS };

// What only the launch that writes the operator's outputs needs.
enum { RESULT_SLOTS = WGF_SLOT_BIT(OUT) | WGF_SLOT_BIT(LSE) | WGF_SLOT_BIT(SINKS) };

// Lengths are read on the GPU, and tiles under a causal mask differ, so each counts as the longest that there can be.
static uint64_t workgroup_operations(const wgf_attention_desc *d, const wgf_attention_kernel *kernel) {
    wgf_attention_tile tile = kernel->tile;
    uint64_t keys = wgf_attention_most_keys(d) + tile.rows - 1; // a window moves on with each row
    uint64_t a_key = (uint64_t)tile.rows * tile.heads * 2 * (tile.head_dim + tile.value_dim);
    return a_key * wgf_ceil_div(keys, kernel->splits);
}

static void add_results(const wgf_attention_desc *d, wgf_launch *launch) {
    wgf_launch_name(launch, "out_type", wgf_dtype_names[d->out_dtype]);
    wgf_launch_flag(launch, "has_out_scale", d->out_scale != 1);
    wgf_launch_f32(launch, "out_scale", d->out_scale);
    if (wgf_dtype_is_float(d->out_dtype)) return;
    launch->operands[WGF_ATTENTION_OUT].tensor.dtype = WGF_U8;
    launch->operands[WGF_ATTENTION_OUT].by_elements = true;
    wgf_attention_add_codec(launch, d->out_dtype);
}

static void add_partials(wgf_launch *launch, const wgf_tensor partials[2], uint32_t splits, bool written) {
    wgf_launch_operand(launch, "partial_out", partials[0], written);
    wgf_launch_elements(launch, "summaries", partials[1], written);
    wgf_launch_u32(launch, "splits", splits);
}

static void add_combine(wgf_launches *launches, const wgf_attention_kernel *of, const wgf_tensor partials[2]) {
    const wgf_job *job = launches->job;
    uint32_t value_dim = (uint32_t)partials[0].shape[CHANNELS];
    wgf_attention_kernel kernel = {"ops/attention/combine.wgsl.jinja",
                                   wgf_is_software(job->caps) ? 64 : 128,
                                   {1, 1, 0, value_dim},
                                   1,
                                   .takes = of->takes};
    wgf_launch *launch = wgf_attention_side_launch(launches, kernel, RESULT_SLOTS);
    wgf_launch_int(launch, "run_slots", wgf_ceil_pow2(value_dim / WGF_RUN));
    add_partials(launch, partials, of->splits, false);
    add_results(job->problem->desc, launch);
}

// A workgroup takes a row, whatever the sequences' lengths.
static void add_dropout_bytes(wgf_launches *launches) {
    const uint64_t *shape = launches->job->problem->tensors[WGF_ATTENTION_DROPOUT_BYTES].shape;
    wgf_attention_kernel kernel = {"ops/attention/bytes.wgsl.jinja", 64, {1, 1, 0, 0}, 1, .takes = WGF_TAKES_ALL};
    wgf_launch *launch =
        wgf_attention_side_launch(launches, kernel, WGF_SLOT_BIT(RANDOM) | WGF_SLOT_BIT(DROPOUT_BYTES));
    wgf_launch_drop(launch, WGF_SLOT_BIT(SEQ_STARTS) | WGF_SLOT_BIT(Q_LENGTHS));
    launch->workgroups = shape[3] ? shape[0] * shape[1] * shape[2] : 0;
    wgf_launch_u32(launch, "own_heads", shape[1]);
    wgf_launch_u32(launch, "own_rows", shape[2]);
    wgf_launch_u32(launch, "columns", shape[3]);
}

wgf_launch *wgf_attention_launch(wgf_launches *launches, wgf_attention_kernel kernel) {
    const wgf_problem *problem = launches->job->problem;
    const wgf_attention_desc *d = problem->desc;
    const uint64_t *q = problem->tensors[WGF_ATTENTION_Q].shape;
    uint64_t rows = kernel.takes == WGF_TAKES_SINGLES ? problem->axes[WGF_ATTENTION_AXIS_BATCH].count : q[TOKENS];
    uint64_t shape[] = {q[BATCH], rows, q[HEADS], wgf_round_up(d->value_dim, WGF_RUN)};
    uint64_t split_bytes = wgf_max(sizeof(float) * shape[BATCH] * shape[TOKENS] * shape[HEADS] * shape[CHANNELS], 1);
    kernel.splits =
        (uint32_t)wgf_max(wgf_min(kernel.splits, launches->job->caps->max_binding_bytes / 2 / split_bytes), 1);

    if (d->with_dropout_bytes && kernel.takes != WGF_TAKES_SINGLES) add_dropout_bytes(launches);
    wgf_launch *launch = wgf_attention_main_launch(launches, kernel, ~WGF_SLOT_BIT(DROPOUT_BYTES));
    launch->workgroup_operations = workgroup_operations(d, &kernel);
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
    wgf_launch_drop(launch, RESULT_SLOTS);
    add_partials(launch, partials, kernel.splits, true);
    add_combine(launches, &kernel, partials);
    return launch;
}
