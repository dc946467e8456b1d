// The launches of the backward pass, in their order: zeros, statistics, sinks, ranges, and the two passes.
#include "kernel/dropout.h"
#include "ops/attention_backward/backward.h"

enum { BATCH, TOKENS, HEADS, CHANNELS };

enum {
    LENGTH_SLOTS =
        WGF_SLOT_BIT(SEQ_STARTS) | WGF_SLOT_BIT(KV_STARTS) | WGF_SLOT_BIT(Q_LENGTHS) | WGF_SLOT_BIT(KV_LENGTHS),
    TOKEN_SLOTS = WGF_SLOT_BIT(Q) | WGF_SLOT_BIT(K) | WGF_SLOT_BIT(V) | WGF_SLOT_BIT(QKV_BIAS) | LENGTH_SLOTS,
    SCORE_SLOTS = WGF_SLOT_BIT(BIAS) | WGF_SLOT_BIT(VISIBLE) | WGF_SLOT_BIT(SLOPES) | WGF_SLOT_BIT(RANDOM),
};

// More than any sequence that fits a binding.
enum { ALL_KEYS = 1 << 30 };

// What passes between the launches.
typedef struct scratch {
    wgf_tensor statistics, sink_terms, units;
} scratch;

static wgf_attention_kernel aside(const wgf_job *job, const char *shader) {
    uint32_t threads = wgf_is_software(job->caps) ? 64 : 128;
    return (wgf_attention_kernel){shader, threads, {threads, 1, 0, 0}, 1, .is_aside = true};
}

// The gradients of which the passes may skip a part.
static uint32_t slots_to_zero(const wgf_problem *problem) {
    const wgf_attention_desc *d = problem->desc;
    bool is_whole = !d->max_seqs && !d->with_q_lengths && !d->with_kv_lengths && d->queries > 0 && d->keys > 0;
    // Pieces that divide sequences of variable length have the same tokens.
    bool is_done = d->max_seqs && problem->axes[WGF_ATTENTION_AXIS_BATCH].first > 0;
    return WGF_SLOT_BIT(D_BIAS) | (is_whole || is_done ? 0 : WGF_SLOT_BIT(D_Q) | WGF_SLOT_BIT(D_K) | WGF_SLOT_BIT(D_V));
}

static void add_zeros(wgf_launches *launches) {
    static const char *const sizes[][WGF_MAX_RANK] = {
        {"d_q_runs", "d_q_planes", "d_q_rows", "d_q_columns"},
        {"d_k_runs", "d_k_planes", "d_k_rows", "d_k_columns"},
        {"d_v_runs", "d_v_planes", "d_v_rows", "d_v_columns"},
        {"d_bias_runs", "d_bias_planes", "d_bias_rows", "d_bias_columns"}};
    wgf_attention_kernel kernel = aside(launches->job, "ops/attention_backward/zeros.wgsl.jinja");
    wgf_launch *launch = wgf_attention_side_launch(launches, kernel, slots_to_zero(launches->job->problem));
    wgf_launch_drop(launch, LENGTH_SLOTS);
    launch->workgroups = 0;
    for (uint32_t slot = WGF_ATTENTION_D_Q; slot <= WGF_ATTENTION_D_BIAS; slot++) {
        const wgf_tensor *tensor = &launch->operands[slot].tensor;
        if (!tensor->dtype) continue;
        const uint64_t *shape = tensor->shape;
        uint64_t runs = shape[0] * shape[1] * shape[2] * wgf_ceil_div(shape[3], WGF_RUN);
        launch->workgroups = wgf_max(launch->workgroups, wgf_ceil_div(runs, kernel.threads));
        for (uint32_t axis = 0; axis < WGF_MAX_RANK; axis++)
            wgf_launch_u32(launch, sizes[slot - WGF_ATTENTION_D_Q][axis], axis ? shape[axis] : runs);
    }
}

static void add_statistics(wgf_launches *launches, bool with_norms, scratch *made) {
    const wgf_problem *problem = launches->job->problem;
    const wgf_attention_desc *d = problem->desc;
    const uint64_t *q = problem->tensors[WGF_ATTENTION_Q].shape;
    uint32_t slots =
        WGF_SLOT_BIT(OUT) | WGF_SLOT_BIT(D_OUT) | WGF_SLOT_BIT(LSE) | (d->with_d_sinks ? WGF_SLOT_BIT(SINKS) : 0);
    wgf_launch *launch = wgf_attention_side_launch(
        launches, aside(launches->job, "ops/attention_backward/statistics.wgsl.jinja"), slots);
    uint64_t shape[] = {with_norms ? 3 : 2, q[BATCH], q[HEADS], q[TOKENS]};
    made->statistics = wgf_launch_scratch(launches, WGF_F32, shape, WGF_MAX_RANK);
    if (d->with_d_sinks) made->sink_terms = wgf_launch_scratch(launches, WGF_F32, &launch->workgroups, 1);
    wgf_launch_elements(launch, "statistics", made->statistics, true);
    wgf_launch_elements(launch, "sink_terms", made->sink_terms, true);
    wgf_launch_flag(launch, "with_norms", with_norms);
}

static void add_sinks(wgf_launches *launches, const scratch *made) {
    const wgf_problem *problem = launches->job->problem;
    wgf_launch *launch = wgf_attention_side_launch(
        launches, aside(launches->job, "ops/attention_backward/sinks.wgsl.jinja"), WGF_SLOT_BIT(D_SINKS));
    wgf_launch_drop(launch, LENGTH_SLOTS);
    launch->workgroups = problem->tensors[WGF_ATTENTION_D_SINKS].shape[0];
    wgf_launch_elements(launch, "sink_terms", made->sink_terms, false);
}

static void add_ranges(wgf_launches *launches, scratch *made) {
    const wgf_problem *problem = launches->job->problem;
    const wgf_attention_desc *d = problem->desc;
    wgf_attention_kernel kernel = aside(launches->job, "ops/attention_backward/ranges.wgsl.jinja");
    kernel.threads = wgf_usual_threads(launches->job->caps);
    kernel.tile = (wgf_attention_tile){1, 1, (uint32_t)wgf_round_up(d->head_dim, WGF_RUN),
                                       (uint32_t)wgf_round_up(d->value_dim, WGF_RUN)};
    kernel.own_keys = ALL_KEYS;
    wgf_launch *launch = wgf_attention_main_launch(launches, kernel, TOKEN_SLOTS);
    uint64_t shape[] = {problem->axes[WGF_ATTENTION_AXIS_BATCH].count,
                        problem->axes[WGF_ATTENTION_AXIS_KV_HEADS].count};
    made->units = wgf_launch_scratch(launches, WGF_F32, shape, 2);
    wgf_launch_elements(launch, "statistics", made->statistics, false);
    wgf_launch_elements(launch, "units", made->units, true);
    wgf_launch_f32(launch, "kept_factor", (float)wgf_dropout_factor(d->dropout));
}

// ---- The passes

static wgf_attention_kernel kernel_of(const wgf_backward_kernel *kernel, uint32_t pass) {
    wgf_backward_pass own = kernel->passes[pass];
    wgf_attention_tile tile = {pass == WGF_KEY_PASS ? own.step : own.lines, 1, kernel->width, kernel->width};
    return (wgf_attention_kernel){kernel->shader, own.threads, tile, 1,
                                  .own_keys = pass == WGF_KEY_PASS ? own.lines : 0};
}

uint64_t wgf_backward_dropout_memory(const wgf_job *job, const wgf_backward_kernel *kernel, uint32_t pass) {
    wgf_backward_pass own = kernel->passes[pass];
    return wgf_attention_dropout_memory(job->problem->desc, kernel_of(kernel, pass).tile,
                                        pass == WGF_KEY_PASS ? own.lines : own.step);
}

// As in the forward pass, each workgroup counts as the longest that there can be.
static uint64_t workgroup_operations(const wgf_attention_desc *d, const wgf_backward_kernel *kernel, uint32_t pass) {
    uint64_t lines = kernel->passes[pass].lines, a_product = 2 * lines * kernel->width;
    if (pass == WGF_QUERY_PASS) return 3 * a_product * (wgf_attention_most_keys(d) + lines - 1);
    return wgf_mul_sat(4 * a_product,
                       (uint64_t)wgf_attention_stored(d, WGF_ATTENTION_Q).tokens * (d->heads / d->kv_heads));
}

static wgf_launch *add_pass(wgf_launches *launches, const wgf_backward_kernel *kernel, uint32_t pass,
                            const scratch *made) {
    const wgf_attention_desc *d = launches->job->problem->desc;
    uint32_t outputs =
        pass == WGF_KEY_PASS ? WGF_SLOT_BIT(D_K) | WGF_SLOT_BIT(D_V) : WGF_SLOT_BIT(D_Q) | WGF_SLOT_BIT(D_BIAS);
    wgf_launch *launch = wgf_attention_main_launch(launches, kernel_of(kernel, pass),
                                                   TOKEN_SLOTS | SCORE_SLOTS | WGF_SLOT_BIT(D_OUT) | outputs);
    launch->workgroup_operations = workgroup_operations(d, kernel, pass);
    wgf_stored d_out = wgf_attention_stored(d, WGF_ATTENTION_OUT);
    d_out.slot = WGF_ATTENTION_D_OUT;
    wgf_launch_stored(launch, &d_out);
    wgf_launch_elements(launch, "statistics", made->statistics, false);
    wgf_launch_elements(launch, "units", made->units, false);
    wgf_launch_int(launch, "lines", kernel->passes[pass].lines);
    wgf_launch_int(launch, "step", kernel->passes[pass].step);
    wgf_launch_flag(launch, "scales_early", true);
    return launch;
}

void wgf_backward_launch(wgf_launches *launches, const wgf_backward_kernel *kernel, wgf_launch *passes[WGF_PASSES]) {
    const wgf_attention_desc *d = launches->job->problem->desc;
    scratch made = {0};
    add_zeros(launches);
    add_statistics(launches, kernel->narrows_terms, &made);
    if (d->with_d_sinks) add_sinks(launches, &made);
    if (kernel->narrows_terms) add_ranges(launches, &made);
    for (uint32_t pass = 0; pass < WGF_PASSES; pass++)
        passes[pass] = add_pass(launches, kernel, pass, &made);
}
