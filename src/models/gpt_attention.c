// Attention in training, with what is done to Q and K on their way to it. The norm of v2 has no gain, so it commutes
// with the rotation. It comes first here: its input then lasts for the backward pass, while the rotation is in place.
#include "models/gpt_recorder.h"

#include "models/settings.h"

#include <wgflash/ops/attention_backward.h>
#include <wgflash/ops/norm_backward.h>
#include <wgflash/ops/rms_norm.h>
#include <wgflash/ops/rope.h>

// Where Q and K lie, side by side.
typedef struct qk_rows {
    wgf_buffer *buffer;
    uint64_t stride;
} qk_rows;

static uint64_t qkv_stride(const wgf_trainer_config *config) {
    return (uint64_t)3 * config->width;
}

static qk_rows attended_qk(const wgf_trainer_config *config, const wgf_branch *branch) {
    return branch->qk ? (qk_rows){branch->qk, (uint64_t)2 * config->width}
                      : (qk_rows){branch->wide, qkv_stride(config)};
}

static void add_rotation(wgf_gpt_recorder *to, qk_rows qk, bool backward) {
    const wgf_trainer_config *c = to->config;
    if (!wgf_gpt_has_rope(c)) return;
    wgf_gpt_add(to, "rope", "rotary positions",
                WGF_ROPE(.dtype = c->dtype, .batch = c->batch, .tokens = c->context_length, .heads = 2 * c->heads,
                         .head_dim = c->width / c->heads, .pairing = WGF_PAIRING_INTERLEAVED, .backward = backward,
                         .x_strides = {0, qk.stride}, .out_strides = {0, qk.stride}),
                WGF_VIEWS([WGF_ROPE_X] = wgf_whole(qk.buffer), [WGF_ROPE_OUT] = wgf_whole(qk.buffer)));
}

// Takes Q and K from `qk`, and V from `wide`. Their gradients still go side by side.
static void unpack(const wgf_gpt_recorder *to, const wgf_branch *branch, wgf_attention_desc *desc, wgf_view *views) {
    uint64_t width = to->config->width;
    desc->layout = WGF_LAYOUT_TOKENS_FIRST;
    desc->q_strides[1] = desc->k_strides[1] = 2 * width;
    desc->v_strides[1] = desc->d_q_strides[1] = desc->d_k_strides[1] = desc->d_v_strides[1] = 3 * width;
    views[WGF_ATTENTION_Q] = wgf_whole(branch->qk);
    views[WGF_ATTENTION_K] = wgf_gpt_element(to, branch->qk, width);
    views[WGF_ATTENTION_V] = wgf_gpt_element(to, branch->wide, 2 * width);
    views[WGF_ATTENTION_D_K] = wgf_gpt_element(to, to->model->d_qkv, width);
    views[WGF_ATTENTION_D_V] = wgf_gpt_element(to, to->model->d_qkv, 2 * width);
}

// Both directions have one desc, and the backward one has more slots.
static void add_kernel(wgf_gpt_recorder *to, uint32_t number, bool backward) {
    const wgf_trainer_config *c = to->config;
    const wgf_gpt *model = to->model;
    const wgf_branch *branch = &model->branches[number];
    bool drops = to->trains && wgf_gpt_is_gpt2(c) && c->dropout > 0;
    wgf_attention_desc desc = {
        .base = {sizeof desc, backward ? WGF_OP_ATTENTION_BACKWARD : WGF_OP_ATTENTION},
        .dtype = c->dtype,
        .heads = c->heads,
        .head_dim = c->width / c->heads,
        .batch = c->batch,
        .queries = c->context_length,
        .keys = c->context_length,
        .layout = WGF_LAYOUT_PACKED_QKV,
        .mask = WGF_MASK_CAUSAL,
        .with_lse = 1,
        .dropout = drops ? c->dropout : 0,
        .random_offset = drops ? (uint32_t)wgf_gpt_random_offset(c, number, true) : 0,
    };
    wgf_view views[WGF_ATTENTION_D_V + 1] = {
        [WGF_ATTENTION_Q] = wgf_whole(branch->wide),
        [WGF_ATTENTION_OUT] = wgf_whole(branch->mixed),
        [WGF_ATTENTION_LSE] = wgf_whole(branch->lse),
        [WGF_ATTENTION_RANDOM] = wgf_whole(drops ? model->random : NULL),
        [WGF_ATTENTION_D_OUT] = wgf_whole(model->d_narrow),
        [WGF_ATTENTION_D_Q] = wgf_whole(model->d_qkv),
    };
    if (branch->qk) unpack(to, branch, &desc, views);
    if (backward) {
        wgf_gpt_add(to, "attention_backward", "attention's gradients", &desc.base, views, WGF_ATTENTION_D_V + 1);
    } else {
        wgf_gpt_add(to, "attention", "attention", &desc.base, views, WGF_ATTENTION_RANDOM + 1);
    }
}

#define HEADS_OF_QK                                                                                                    \
    .dtype = c->dtype, .rows = to->model->tokens, .heads = 2 * c->heads, .columns = c->width / c->heads,               \
    .epsilon = WGF_NANOGPT_EPSILON, .x_strides = {qkv_stride(c)}

void wgf_gpt_add_attention(wgf_gpt_recorder *to, uint32_t number) {
    const wgf_trainer_config *c = to->config;
    const wgf_branch *branch = &to->model->branches[number];
    if (branch->qk) {
        wgf_gpt_add(to, "rms_norm", "the heads of Q and K", WGF_RMS_NORM(HEADS_OF_QK),
                    WGF_VIEWS([WGF_RMS_NORM_X] = wgf_whole(branch->wide), [WGF_RMS_NORM_OUT] = wgf_whole(branch->qk)));
    }
    add_rotation(to, attended_qk(c, branch), false);
    add_kernel(to, number, false);
}

void wgf_gpt_add_attention_backward(wgf_gpt_recorder *to, uint32_t number) {
    const wgf_trainer_config *c = to->config;
    const wgf_branch *branch = &to->model->branches[number];
    wgf_view d_qk = wgf_whole(to->model->d_qkv);
    add_kernel(to, number, true);
    add_rotation(to, (qk_rows){d_qk.buffer, qkv_stride(c)}, true);
    if (!branch->qk) return;
    wgf_gpt_add(to, "rms_norm_backward", "the gradients of Q's and K's heads",
                WGF_RMS_NORM_BACKWARD(HEADS_OF_QK, .d_out_strides = {qkv_stride(c)}, .d_x_strides = {qkv_stride(c)}),
                WGF_VIEWS([WGF_NORM_BACKWARD_X] = wgf_whole(branch->wide), [WGF_NORM_BACKWARD_D_OUT] = d_qk,
                          [WGF_NORM_BACKWARD_D_X] = d_qk));
}
