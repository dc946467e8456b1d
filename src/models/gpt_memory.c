// All the buffers of a model. They are sized first and made afterwards, so that one too large is refused with no work.
#include "models/gpt.h"

#include "base/sizes.h"

#include <inttypes.h>

// The padded vocabulary is a multiple of the first, and so is a chunk of tokens if there is room.
enum { TILE = 64, CHUNK_TILE = 256 };

// Banks and logits gain nothing from being larger than the first. The second keeps element counts within a desc's.
static const uint64_t ample_bytes = UINT64_C(1) << 30, most_buffer_bytes = UINT64_C(1) << 31;

typedef struct layout {
    wgf_gpt *model;
    uint64_t *total; // that reservations are added to
    uint64_t largest;
    const char *largest_name;
} layout;

static void reserve(layout *l, wgf_buffer **buffer, uint64_t bytes, const char *name) {
    wgf_allocation *allocation = wgf_arena_alloc(&l->model->arena, sizeof *allocation);
    if (!allocation) return;
    *allocation = (wgf_allocation){l->model->allocations, buffer, bytes};
    l->model->allocations = allocation;
    *l->total += bytes;
    if (bytes <= l->largest) return;
    l->largest = bytes;
    l->largest_name = name;
}

static void reserve_rows(layout *l, wgf_buffer **buffer, uint32_t columns, uint32_t dtype) {
    reserve(l, buffer, (uint64_t)l->model->tokens * columns * wgf_float_bytes(dtype),
            "an activation of batch * context_length tokens");
}

static void reserve_words(layout *l, wgf_buffer **buffer, uint64_t words) {
    reserve(l, buffer, 4 * words, "a step's input");
}

static void reserve_bank(layout *l, wgf_bank *bank) {
    for (int facet = 0; facet < WGF_HALVES; facet++)
        reserve(l, &bank->facets[facet], 4 * bank->count, "a matrix of weights");
    if (bank->of_matrices && l->model->config.dtype == WGF_F16)
        reserve(l, &bank->facets[WGF_HALVES], 2 * bank->count, "a matrix of weights");
}

static void reserve_branch(layout *l, uint32_t number) {
    const wgf_trainer_config *c = &l->model->config;
    wgf_branch *branch = &l->model->branches[number];
    reserve_rows(l, &branch->stream, c->width, WGF_F32);
    reserve_rows(l, &branch->normed, c->width, c->dtype);
    if (branch == wgf_gpt_head(l->model)) return;
    reserve_rows(l, &branch->wide, (uint32_t)branch->widen.weight->shape[1], c->dtype);
    reserve_rows(l, &branch->mixed, (uint32_t)branch->narrow.weight->shape[0], c->dtype);
    if (!wgf_branch_attends(number)) return;
    reserve_rows(l, &branch->lse, c->heads, WGF_F32);
    if (wgf_gpt_is_v2(c)) reserve_rows(l, &branch->qk, 2 * c->width, c->dtype);
}

// In chunks of about one size.
static void reserve_logits(layout *l, uint64_t most_bytes) {
    wgf_gpt *model = l->model;
    uint64_t row_bytes = (uint64_t)model->padded_vocab * wgf_float_bytes(model->config.dtype);
    uint64_t room = wgf_max(most_bytes / row_bytes, 1);
    uint64_t even = wgf_ceil_div(model->tokens, wgf_ceil_div(model->tokens, room));
    uint64_t tiled = wgf_min(wgf_round_up(even, CHUNK_TILE), model->tokens);
    model->chunk_tokens = (uint32_t)(tiled <= room ? tiled : even);
    model->chunk_count = (uint32_t)wgf_ceil_div(model->tokens, model->chunk_tokens);
    reserve(l, &model->logits, model->chunk_tokens * row_bytes, "a token's logits");
}

static void reserve_shared(layout *l) {
    wgf_gpt *model = l->model;
    const wgf_trainer_config *c = &model->config;
    reserve_rows(l, &model->d_stream, c->width, WGF_F32);
    if (c->dtype != WGF_F32 || c->dropout > 0) reserve_rows(l, &model->d_branch, c->width, c->dtype);
    reserve_rows(l, &model->d_narrow, c->width, c->dtype);
    reserve_rows(l, &model->d_qkv, 3 * c->width, c->dtype);
    reserve_words(l, &model->ids, model->tokens);
    reserve_words(l, &model->labels, model->tokens);
    reserve_words(l, &model->learning_rate, 1);
    reserve_words(l, &model->random, sizeof(wgf_gpt_random) / 4);
    reserve_words(l, &model->report, WGF_ADAMW_STATE_WORDS + model->chunk_count);
    reserve_words(l, &model->shares, model->chunk_count);
    reserve_words(l, &model->scales, model->chunk_count);
    reserve_words(l, &model->squares, (uint64_t)WGF_ADAMW_SQUARES_WORDS * model->bank_count);
}

static double mebibytes(uint64_t bytes) {
    return (double)bytes * 0x1p-20;
}

static wgf_status check_limits(const layout *l, uint64_t buffer_limit, wgf_error *error) {
    const wgf_gpt *model = l->model;
    uint64_t total = model->state_bytes + model->activation_bytes;
    if (model->config.memory_limit && total > model->config.memory_limit) {
        return wgf_fail(error, WGF_OUT_OF_MEMORY,
                        "the model needs %.1f MiB (%.1f for its weights, gradients and moments, and %.1f for "
                        "activations), beyond the memory limit of %.1f MiB",
                        mebibytes(total), mebibytes(model->state_bytes), mebibytes(model->activation_bytes),
                        mebibytes(model->config.memory_limit));
    }
    if (l->largest <= buffer_limit) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED,
                    "%s takes %.1f MiB, beyond the limit of %.1f MiB for a buffer on this device", l->largest_name,
                    mebibytes(l->largest), mebibytes(buffer_limit));
}

wgf_status wgf_gpt_lay_out(wgf_gpt *model, const wgf_caps *caps, wgf_error *error) {
    const wgf_trainer_config *config = &model->config;
    uint64_t bindable = wgf_min(wgf_min(caps->max_binding_bytes, caps->max_buffer_bytes), ample_bytes);
    model->tokens = config->batch * config->context_length;
    model->padded_vocab = (uint32_t)wgf_round_up(config->vocab_size, TILE);
    WGF_TRY(wgf_gpt_list_parameters(model, bindable, error));

    layout l = {.model = model, .total = &model->state_bytes};
    for (uint32_t i = 0; i < model->bank_count; i++)
        reserve_bank(&l, &model->banks[i]);
    l.total = &model->activation_bytes;
    for (uint32_t i = 0; i <= 2 * config->layers; i++)
        reserve_branch(&l, i);
    reserve_logits(&l, bindable);
    reserve_shared(&l);
    if (model->arena.failed) return wgf_fail_memory(error);
    return check_limits(&l, wgf_min(caps->max_buffer_bytes, most_buffer_bytes), error);
}

wgf_status wgf_gpt_allocate(wgf_gpt *model, wgf_error *error) {
    uint64_t made = 0;
    for (const wgf_allocation *each = model->allocations; each; made += each->bytes, each = each->next) {
        wgf_status status = wgf_buffer_create(model->context, each->bytes, each->buffer);
        if (status == WGF_OK) continue;
        return wgf_fail(error, status, "the model needs %.1f MiB, but the device gave only %.1f MiB: %s",
                        mebibytes(model->state_bytes + model->activation_bytes), mebibytes(made),
                        wgf_context_error(model->context));
    }
    return WGF_OK;
}

void wgf_gpt_release(wgf_gpt *model) {
    for (; model->allocations; model->allocations = model->allocations->next)
        wgf_buffer_release(model->context, *model->allocations->buffer);
}
