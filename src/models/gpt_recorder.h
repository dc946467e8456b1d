// What the parts of a training step share while they are recorded.
#ifndef WGF_MODELS_GPT_RECORDER_H
#define WGF_MODELS_GPT_RECORDER_H

#include "models/gpt.h"

typedef struct wgf_gpt_recorder {
    const wgf_gpt *model;
    const wgf_trainer_config *config;
    wgf_list *list;
    bool trains;       // or only evaluates
    wgf_plan_log *log; // gets each role once
    wgf_status status; // of the first failure, after which nothing is added
} wgf_gpt_recorder;

// ---- gpt_lists.c

// Plans `desc`, which is of operator `op` and serves for `role`, and adds it to the list.
void wgf_gpt_add(wgf_gpt_recorder *to, const char *op, const char *role, const wgf_desc *desc, const wgf_view *views,
                 size_t view_count);

// A matrix in the activations' type.
static inline wgf_view wgf_gpt_matrix(const wgf_gpt_recorder *to, const wgf_parameter *matrix) {
    return wgf_facet_of(matrix, to->config->dtype == WGF_F16 ? WGF_HALVES : WGF_WEIGHTS);
}

// The place of an element of an activation.
static inline wgf_view wgf_gpt_element(const wgf_gpt_recorder *to, wgf_buffer *buffer, uint64_t index) {
    return wgf_view_at(buffer, index * wgf_float_bytes(to->config->dtype));
}

static inline uint32_t wgf_gpt_activation(const wgf_trainer_config *config) {
    return wgf_gpt_is_v2(config) ? WGF_ACTIVATION_RELU_SQUARED : WGF_ACTIVATION_GELU_TANH;
}

// ---- gpt_branches.c: each part in both directions

// The dropout of a branch's output, or for the head's number, that of the embeddings: out = dropout(x) + residual.
void wgf_gpt_add_dropout(wgf_gpt_recorder *to, uint32_t number, uint32_t dtype, wgf_buffer *x, uint32_t out_dtype,
                         wgf_buffer *out, wgf_buffer *residual);

// From a branch's stream to its `normed`; and back, from d_narrow into d_stream and d_branch.
void wgf_gpt_add_norm(wgf_gpt_recorder *to, const wgf_branch *branch);
void wgf_gpt_add_norm_backward(wgf_gpt_recorder *to, const wgf_branch *branch);

// From a branch's stream to that of the next; and back, within d_stream.
void wgf_gpt_add_branch(wgf_gpt_recorder *to, uint32_t number);
void wgf_gpt_add_branch_backward(wgf_gpt_recorder *to, uint32_t number);

// ---- gpt_attention.c

// From a branch's `wide` to its `mixed`; and back, from d_narrow to d_qkv.
void wgf_gpt_add_attention(wgf_gpt_recorder *to, uint32_t number);
void wgf_gpt_add_attention_backward(wgf_gpt_recorder *to, uint32_t number);

#endif
