// The branches of the residual stream, forward and backward. Products apply biases, activations and their slopes, and
// add themselves to the stream; a norm's gradient adds itself to the stream's, and casts that for the next product.
#include "models/gpt_recorder.h"

#include "models/settings.h"

#include <wgflash/ops/bias_backward.h>
#include <wgflash/ops/dropout.h>
#include <wgflash/ops/layer_norm.h>
#include <wgflash/ops/norm_backward.h>
#include <wgflash/ops/rms_norm.h>

// One of a branch's two linear layers, with its part of the forward pass.
typedef struct linear {
    const char *name, *d_matrix_name, *d_input_name; // for the log
    wgf_module module;
    uint32_t inputs, outputs;
    wgf_buffer *input;
} linear;

static linear linear_of(const wgf_gpt *model, uint32_t number, bool narrows) {
#define NAMES(name) name, "the gradient of the matrix for " name, "the gradient of what gave " name
    static const linear named[2][2] = {
        {{NAMES("Q, K and V"), .input = NULL}, {NAMES("attention's output"), .input = NULL}},
        {{NAMES("the feed-forward input"), .input = NULL}, {NAMES("the feed-forward output"), .input = NULL}}};
#undef NAMES
    const wgf_branch *branch = &model->branches[number];
    linear result = named[!wgf_branch_attends(number)][narrows];
    result.module = narrows ? branch->narrow : branch->widen;
    result.inputs = (uint32_t)result.module.weight->shape[0];
    result.outputs = (uint32_t)result.module.weight->shape[1];
    result.input = narrows ? branch->mixed : branch->normed;
    return result;
}

// ---- Dropout

void wgf_gpt_add_dropout(wgf_gpt_recorder *to, uint32_t number, uint32_t dtype, wgf_buffer *x, uint32_t out_dtype,
                         wgf_buffer *out, wgf_buffer *residual) {
    const wgf_trainer_config *c = to->config;
    wgf_gpt_add(
        to, "dropout", "dropout",
        WGF_DROPOUT(.dtype = dtype, .out_dtype = out_dtype, .rows = to->model->tokens, .columns = c->width,
                    .probability = c->dropout, .offset = (uint32_t)wgf_gpt_random_offset(c, number, false),
                    .with_residual = residual != NULL),
        WGF_VIEWS([WGF_DROPOUT_X] = wgf_whole(x), [WGF_DROPOUT_OUT] = wgf_whole(out),
                  [WGF_DROPOUT_RANDOM] = wgf_whole(to->model->random), [WGF_DROPOUT_RESIDUAL] = wgf_whole(residual)));
}

// ---- Norms

#define NORM_OF_STREAM                                                                                                 \
    .dtype = WGF_F32, .rows = to->model->tokens, .columns = c->width, .with_gain = branch->norm.weight != NULL,        \
    .epsilon = wgf_gpt_is_gpt2(c) ? 1e-5F : WGF_NANOGPT_EPSILON

void wgf_gpt_add_norm(wgf_gpt_recorder *to, const wgf_branch *branch) {
    const wgf_trainer_config *c = to->config;
    wgf_view x = wgf_whole(branch->stream);
    wgf_view out = wgf_whole(branch->normed);
    wgf_view gain = wgf_facet_of(branch->norm.weight, WGF_WEIGHTS);
    if (wgf_gpt_is_gpt2(c)) {
        wgf_gpt_add(to, "layer_norm", "the norms",
                    WGF_LAYER_NORM(NORM_OF_STREAM, .out_dtype = c->dtype, .with_bias = 1),
                    WGF_VIEWS([WGF_LAYER_NORM_X] = x, [WGF_LAYER_NORM_OUT] = out, [WGF_LAYER_NORM_GAIN] = gain,
                              [WGF_LAYER_NORM_BIAS] = wgf_facet_of(branch->norm.bias, WGF_WEIGHTS)));
    } else {
        wgf_gpt_add(to, "rms_norm", "the norms", WGF_RMS_NORM(NORM_OF_STREAM, .out_dtype = c->dtype),
                    WGF_VIEWS([WGF_RMS_NORM_X] = x, [WGF_RMS_NORM_OUT] = out, [WGF_RMS_NORM_GAIN] = gain));
    }
}

void wgf_gpt_add_norm_backward(wgf_gpt_recorder *to, const wgf_branch *branch) {
    const wgf_trainer_config *c = to->config;
    const wgf_gpt *model = to->model;
    bool gpt2 = wgf_gpt_is_gpt2(c);
    wgf_buffer *d_sum = branch == wgf_gpt_head(model) ? NULL : model->d_stream;
    wgf_buffer *cast = c->dropout > 0 ? NULL : model->d_branch; // dropout makes its own
    wgf_gpt_add(
        to, gpt2 ? "layer_norm_backward" : "rms_norm_backward", "the norms' gradients",
        WGF_NORM_BACKWARD(gpt2 ? WGF_OP_LAYER_NORM_BACKWARD : WGF_OP_RMS_NORM_BACKWARD, NORM_OF_STREAM,
                          .d_out_dtype = c->dtype, .with_d_sum = d_sum != NULL, .with_d_residual = cast != NULL,
                          .d_residual_dtype = c->dtype, .with_d_gain = branch->norm.weight != NULL,
                          .with_d_bias = gpt2),
        WGF_VIEWS([WGF_NORM_BACKWARD_X] = wgf_whole(branch->stream),
                  [WGF_NORM_BACKWARD_D_OUT] = wgf_whole(model->d_narrow),
                  [WGF_NORM_BACKWARD_D_X] = wgf_whole(model->d_stream),
                  [WGF_NORM_BACKWARD_GAIN] = wgf_facet_of(branch->norm.weight, WGF_WEIGHTS),
                  [WGF_NORM_BACKWARD_D_SUM] = wgf_whole(d_sum), [WGF_NORM_BACKWARD_D_RESIDUAL] = wgf_whole(cast),
                  [WGF_NORM_BACKWARD_D_GAIN] = wgf_facet_of(branch->norm.weight, WGF_GRADIENTS),
                  [WGF_NORM_BACKWARD_D_BIAS] = wgf_facet_of(branch->norm.bias, WGF_GRADIENTS)));
}

// ---- Linear layers

// With a `sum`, which receives the activation's input, `out` is activated. With a `residual`, `out` is f32 as that is.
static void add_linear(wgf_gpt_recorder *to, linear layer, wgf_buffer *out, wgf_buffer *sum, wgf_buffer *residual) {
    const wgf_trainer_config *c = to->config;
    wgf_gpt_add(
        to, "matmul", layer.name,
        WGF_MATMUL(.dtype = c->dtype, .out_dtype = residual ? WGF_F32 : c->dtype, .m = to->model->tokens,
                   .n = layer.outputs, .k = layer.inputs, .with_bias = layer.module.bias != NULL, .bias_dtype = WGF_F32,
                   .with_residual = residual != NULL, .with_sum = sum != NULL,
                   .activation = sum ? wgf_gpt_activation(c) : WGF_ACTIVATION_NONE),
        WGF_VIEWS([WGF_MATMUL_A] = wgf_whole(layer.input), [WGF_MATMUL_B] = wgf_gpt_matrix(to, layer.module.weight),
                  [WGF_MATMUL_BIAS] = wgf_facet_of(layer.module.bias, WGF_WEIGHTS), [WGF_MATMUL_OUT] = wgf_whole(out),
                  [WGF_MATMUL_SUM] = wgf_whole(sum), [WGF_MATMUL_RESIDUAL] = wgf_whole(residual)));
}

// `d_input` comes last, so it may take the input's place. With the `sum` that the input was the activation of, it is
// the gradient of that.
static void add_linear_backward(wgf_gpt_recorder *to, linear layer, wgf_buffer *d_out, wgf_buffer *d_input,
                                wgf_buffer *sum) {
    const wgf_trainer_config *c = to->config;
    uint32_t tokens = to->model->tokens;
    wgf_gpt_add(to, "matmul", layer.d_matrix_name,
                WGF_MATMUL(.dtype = c->dtype, .out_dtype = WGF_F32, .m = layer.inputs, .n = layer.outputs, .k = tokens,
                           .transpose_a = 1),
                WGF_VIEWS([WGF_MATMUL_A] = wgf_whole(layer.input), [WGF_MATMUL_B] = wgf_whole(d_out),
                          [WGF_MATMUL_OUT] = wgf_facet_of(layer.module.weight, WGF_GRADIENTS)));
    if (layer.module.bias) {
        wgf_gpt_add(to, "bias_backward", "the biases' gradients",
                    WGF_BIAS_BACKWARD(.dtype = c->dtype, .rows = tokens, .columns = layer.outputs),
                    WGF_VIEWS([WGF_BIAS_BACKWARD_D_OUT] = wgf_whole(d_out), [WGF_BIAS_BACKWARD_D_BIAS] = wgf_facet_of(
                                                                                layer.module.bias, WGF_GRADIENTS)));
    }
    wgf_gpt_add(to, "matmul", layer.d_input_name,
                WGF_MATMUL(.dtype = c->dtype, .m = tokens, .n = layer.inputs, .k = layer.outputs, .transpose_b = 1,
                           .with_saved_sum = sum != NULL,
                           .activation = sum ? wgf_gpt_activation(c) : WGF_ACTIVATION_NONE),
                WGF_VIEWS([WGF_MATMUL_A] = wgf_whole(d_out), [WGF_MATMUL_B] = wgf_gpt_matrix(to, layer.module.weight),
                          [WGF_MATMUL_OUT] = wgf_whole(d_input), [WGF_MATMUL_SAVED_SUM] = wgf_whole(sum)));
}

// ---- Branches

void wgf_gpt_add_branch(wgf_gpt_recorder *to, uint32_t number) {
    const wgf_gpt *model = to->model;
    const wgf_branch *branch = &model->branches[number];
    wgf_buffer *next_stream = branch[1].stream;
    wgf_gpt_add_norm(to, branch);
    if (wgf_branch_attends(number)) {
        add_linear(to, linear_of(model, number, false), branch->wide, NULL, NULL);
        wgf_gpt_add_attention(to, number);
    } else {
        add_linear(to, linear_of(model, number, false), branch->mixed, branch->wide, NULL);
    }
    if (to->trains && to->config->dropout > 0) {
        add_linear(to, linear_of(model, number, true), model->d_branch, NULL, NULL); // which is free until the way back
        wgf_gpt_add_dropout(to, number, to->config->dtype, model->d_branch, WGF_F32, next_stream, branch->stream);
    } else {
        add_linear(to, linear_of(model, number, true), next_stream, NULL, branch->stream);
    }
}

void wgf_gpt_add_branch_backward(wgf_gpt_recorder *to, uint32_t number) {
    const wgf_gpt *model = to->model;
    const wgf_branch *branch = &model->branches[number];
    wgf_buffer *d_out = model->d_branch ? model->d_branch : model->d_stream;
    wgf_buffer *d_wide = wgf_branch_attends(number) ? model->d_qkv : branch->mixed;
    if (to->config->dropout > 0)
        wgf_gpt_add_dropout(to, number, WGF_F32, model->d_stream, to->config->dtype, d_out, NULL);
    if (wgf_branch_attends(number)) {
        add_linear_backward(to, linear_of(model, number, true), d_out, model->d_narrow, NULL);
        wgf_gpt_add_attention_backward(to, number);
    } else {
        add_linear_backward(to, linear_of(model, number, true), d_out, d_wide, branch->wide);
    }
    add_linear_backward(to, linear_of(model, number, false), d_wide, model->d_narrow, NULL);
    wgf_gpt_add_norm_backward(to, branch);
}
