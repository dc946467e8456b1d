#include "base/sizes.h"
#include "kernel/simple.h"

#include <wgflash/ops/merge_attention.h>

#define DESC wgf_merge_attention_desc

enum {
    A = WGF_MERGE_ATTENTION_A,
    OUT = WGF_MERGE_ATTENTION_OUT,
    A_LSE = WGF_MERGE_ATTENTION_A_LSE,
    LSE = WGF_MERGE_ATTENTION_LSE
};
enum { BATCH = 1, TOKENS, HEADS };
enum { MAX_VALUE_DIM = 256 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(tokens),
    WGF_SIZE_FIELD(heads),
    WGF_RANGE_FIELD(value_dim, 1, MAX_VALUE_DIM),
    WGF_FLAG_FIELD(heads_first),
    WGF_FLAG_FIELD(with_lse),
    WGF_STRIDES_FIELD(a_strides),
    WGF_STRIDES_FIELD(b_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(a_lse_strides),
    WGF_STRIDES_FIELD(b_lse_strides),
    WGF_STRIDES_FIELD(lse_strides),
    {0},
};

static const wgf_slot slots[] = {
    [A] = {"a", .in_place = 1 << OUT},
    [WGF_MERGE_ATTENTION_B] = {"b", .in_place = 1 << OUT},
    [OUT] = {"out", .output = true},
    [A_LSE] = {"a_lse", .by_elements = true, .in_place = 1 << LSE},
    [WGF_MERGE_ATTENTION_B_LSE] = {"b_lse", .by_elements = true, .in_place = 1 << LSE},
    [LSE] = {"lse", .output = true, .by_elements = true},
    {0},
};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    (void)error;
    DESC *d = problem->desc;
    d->batch = wgf_batch_size(d->batch);
    if (!d->out_dtype) d->out_dtype = d->dtype;
    wgf_problem_axis(problem, BATCH, d->batch);
    wgf_problem_axis(problem, TOKENS, d->tokens);
    wgf_problem_axis(problem, HEADS, d->heads);
    uint32_t outer = d->heads_first ? d->heads : d->tokens, inner = d->heads_first ? d->tokens : d->heads;
    for (uint32_t slot = A; slot <= OUT; slot++) {
        wgf_tensor *tensor =
            WGF_DECLARE(problem, slot, slot == OUT ? d->out_dtype : d->dtype, d->batch, outer, inner, d->value_dim);
        if (d->heads_first) *tensor = wgf_tensor_swap(*tensor, 1, 2);
        WGF_FOLLOW(tensor, BATCH, TOKENS, HEADS);
    }
    for (uint32_t slot = A_LSE; slot < LSE + d->with_lse; slot++)
        WGF_FOLLOW(WGF_DECLARE(problem, slot, WGF_F32, d->batch, d->heads, d->tokens), BATCH, HEADS, TOKENS);
    return WGF_OK;
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const uint64_t *shape = job->problem->tensors[A].shape;
    uint32_t threads = job->knobs[WGF_THREADS];
    uint64_t rows_each = threads / wgf_ceil_div(shape[3], WGF_RUN);
    wgf_launch *launch = wgf_launch_add(launches, "ops/merge_attention/plain.wgsl.jinja",
                                        wgf_ceil_div(shape[0] * shape[1] * shape[2], rows_each), threads);
    wgf_launch_u32(launch, "batch", shape[0]);
    wgf_launch_u32(launch, "tokens", shape[1]);
    wgf_launch_u32(launch, "heads", shape[2]);
    wgf_launch_u32(launch, "value_dim", shape[3]);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_merge_attention_op = {"merge_attention", WGF_OP_MERGE_ATTENTION, sizeof(DESC), fields, slots, describe,
                                       variants};
