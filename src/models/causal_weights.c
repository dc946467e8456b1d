// Where the weights of a Llama and of GPT-2 are in a Hugging Face checkpoint. nanogpt has some of GPT-2's.
#include "models/causal.h"

#include "base/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wgflash/ops/encode_blocks.h>

// Modules of the checkpoint that are stacked into one of ours. Each is [outputs, inputs]; a norm has no inputs.
typedef struct source {
    struct {
        const char *name;
        uint32_t outputs;
    } parts[WGF_MAX_PARTS];
    uint32_t inputs;
    bool has_bias;
    bool transposed; // GPT-2's Conv1D is [inputs, outputs]
} source;

typedef struct loader {
    wgf_causal *model;
    wgf_weight_set checkpoint;
    char scope[32]; // that names open with
    wgf_error *error;
} loader;

static wgf_status load_stack(const loader *l, const source *from, const char *member, uint32_t inputs, uint32_t dtype,
                             wgf_buffer **buffer) {
    wgf_stack stack = {.transposed = from->transposed && inputs > 0};
    for (size_t i = 0; i < WGF_MAX_PARTS && from->parts[i].name; i++) {
        char name[128];
        snprintf(name, sizeof name, "%s%s.%s", l->scope, from->parts[i].name, member);
        uint32_t outputs = from->parts[i].outputs;
        bool outputs_first = inputs > 0 && !stack.transposed;
        WGF_TRY(wgf_weight_set_find(&l->checkpoint, name, outputs_first ? outputs : inputs,
                                    outputs_first ? inputs : outputs, &stack.parts[i], l->error));
    }
    return wgf_weights_upload(l->model->context, dtype, &stack, buffer, l->error);
}

// Puts a buffer of blocks in the place of *matrix, which the quantizing list then holds until it has run.
static wgf_status quantize(wgf_causal *model, uint32_t format, uint32_t rows, uint32_t columns, wgf_buffer **matrix) {
    uint64_t block_bytes = format == WGF_BLOCKS_Q8_0 ? 34 : 18;
    wgf_buffer *floats = *matrix;
    wgf_plan *plan = NULL;
    wgf_status status = wgf_buffer_create(model->context, block_bytes * rows * (columns / 32), matrix);
    if (status == WGF_OK && !model->quantizing) status = wgf_list_create(model->context, &model->quantizing);
    if (status == WGF_OK) {
        status = wgf_plan_create(
            model->context,
            WGF_ENCODE_BLOCKS(.dtype = model->config.dtype, .format = format, .rows = rows, .columns = columns), &plan);
    }
    if (status == WGF_OK) {
        status = wgf_list_add(
            model->quantizing, plan,
            WGF_VIEWS([WGF_ENCODE_BLOCKS_X] = wgf_whole(floats), [WGF_ENCODE_BLOCKS_OUT] = wgf_whole(*matrix)));
    }
    wgf_plan_release(plan);
    wgf_buffer_release(model->context, floats);
    return status;
}

static wgf_status load_matrix(const loader *l, const source *from, uint32_t format, wgf_buffer **matrix) {
    WGF_TRY(load_stack(l, from, "weight", from->inputs, l->model->config.dtype, matrix));
    if (!format) return WGF_OK;
    uint32_t rows = from->parts[0].outputs + from->parts[1].outputs + from->parts[2].outputs;
    return wgf_relay(l->model->context, quantize(l->model, format, rows, from->inputs, matrix), l->error);
}

static wgf_status load_table(const loader *l, const char *name, uint32_t rows, uint32_t format, wgf_buffer **table) {
    return load_matrix(l, &(source){.parts = {{name, rows}}, .inputs = l->model->config.width}, format, table);
}

static bool is_copy(const wgf_weight *a, const wgf_weight *b) {
    return a->data && b->data && a->bytes == b->bytes && memcmp(a->data, b->data, a->bytes) == 0;
}

// As in transformers 5: a tied table may be saved under either name, and two that differ are not tied after all.
static wgf_status load_words_and_head(const loader *l) {
    wgf_causal *model = l->model;
    const wgf_decoder_config *config = &model->config;
    bool is_llama = wgf_is_llama(config);
    const wgf_weight *words = wgf_weight_set_look(&l->checkpoint, is_llama ? "embed_tokens.weight" : "wte.weight");
    const wgf_weight *head = wgf_weight_set_look(&l->checkpoint, "lm_head.weight");
    bool is_tied = config->tied_head && (!words || !head || is_copy(words, head));
    const char *name = is_llama ? "embed_tokens" : "wte";
    uint32_t format = wgf_causal_table_format(config);
    WGF_TRY(load_table(l, is_tied && head && !words ? "lm_head" : name, config->vocab_size, format, &model->words));
    return is_tied ? WGF_OK : load_table(l, "lm_head", config->vocab_size, format, &model->head);
}

static wgf_status load_affine(const loader *l, const source *from, wgf_affine *affine) {
    const wgf_decoder_config *config = &l->model->config;
    bool is_norm = from->inputs == 0;
    if (is_norm && wgf_is_nanogpt_v2(config)) return WGF_OK;
    WGF_TRY(is_norm ? load_stack(l, from, "weight", 0, WGF_F32, &affine->weight)
                    : load_matrix(l, from, config->weight_format, &affine->weight));
    return from->has_bias ? load_stack(l, from, "bias", 0, is_norm ? WGF_F32 : config->dtype, &affine->bias) : WGF_OK;
}

static wgf_status load_layers(loader *l) {
    const wgf_decoder_config *c = &l->model->config;
    uint32_t width = c->width;
    uint32_t inner = c->inner_width;
    uint32_t q = c->heads * c->head_dim;
    uint32_t kv = c->kv_heads * c->head_dim;
    bool biased = wgf_is_gpt2(c);
    const source llama[WGF_CAUSAL_MODULES] = {
        [WGF_CAUSAL_ATTENTION_NORM] = {.parts = {{"input_layernorm", width}}},
        [WGF_CAUSAL_QKV] = {{{"self_attn.q_proj", q}, {"self_attn.k_proj", kv}, {"self_attn.v_proj", kv}},
                            width,
                            .has_bias = c->with_qkv_bias},
        [WGF_CAUSAL_MIX] = {{{"self_attn.o_proj", width}}, q, .has_bias = c->with_mix_bias},
        [WGF_CAUSAL_MLP_NORM] = {.parts = {{"post_attention_layernorm", width}}},
        [WGF_CAUSAL_UP] = {{{"mlp.gate_proj", inner}, {"mlp.up_proj", inner}}, width, .has_bias = c->with_mlp_bias},
        [WGF_CAUSAL_DOWN] = {{{"mlp.down_proj", width}}, inner, .has_bias = c->with_mlp_bias},
    };
    const source gpt2[WGF_CAUSAL_MODULES] = {
        [WGF_CAUSAL_ATTENTION_NORM] = {{{"ln_1", width}}, .has_bias = biased},
        [WGF_CAUSAL_QKV] = {{{"attn.c_attn", q + 2 * kv}}, width, .has_bias = biased, .transposed = true},
        [WGF_CAUSAL_MIX] = {{{"attn.c_proj", width}}, q, .has_bias = biased, .transposed = true},
        [WGF_CAUSAL_MLP_NORM] = {{{"ln_2", width}}, .has_bias = biased},
        [WGF_CAUSAL_UP] = {{{"mlp.c_fc", inner}}, width, .has_bias = biased, .transposed = true},
        [WGF_CAUSAL_DOWN] = {{{"mlp.c_proj", width}}, inner, .has_bias = biased, .transposed = true},
    };
    const source *sources = wgf_is_llama(c) ? llama : gpt2;
    l->model->layers = calloc(c->layers, sizeof *l->model->layers);
    if (!l->model->layers) return wgf_fail_memory(l->error);
    for (uint32_t layer = 0; layer < c->layers; layer++) {
        snprintf(l->scope, sizeof l->scope, "%s.%" PRIu32 ".", wgf_is_llama(c) ? "layers" : "h", layer);
        for (int module = 0; module < WGF_CAUSAL_MODULES; module++)
            WGF_TRY(load_affine(l, &sources[module], &l->model->layers[layer].modules[module]));
    }
    return WGF_OK;
}

wgf_status wgf_causal_load(wgf_causal *model, const wgf_weight *weights, size_t count, wgf_error *error) {
    const wgf_decoder_config *config = &model->config;
    bool is_llama = wgf_is_llama(config);
    loader l = {model, {weights, count, is_llama ? "model." : "transformer."}, "", error};
    WGF_TRY(load_words_and_head(&l));
    if (config->without_rope) WGF_TRY(load_table(&l, "wpe", config->max_positions, WGF_BLOCKS_NONE, &model->positions));
    source norm = {{{is_llama ? "norm" : "ln_f", config->width}}, .has_bias = wgf_is_gpt2(config)};
    WGF_TRY(load_affine(&l, &norm, &model->final_norm));
    return load_layers(&l);
}

void wgf_causal_unload(wgf_causal *model) {
    wgf_list_release(model->quantizing);
    wgf_buffer *buffers[] = {model->words, model->head, model->positions, model->cos, model->sin, model->results};
    for (size_t i = 0; i < WGF_COUNT(buffers); i++)
        wgf_buffer_release(model->context, buffers[i]);
    wgf_affine_release(model->context, model->final_norm);
    for (uint32_t i = 0; model->layers && i < model->config.layers; i++) {
        for (int module = 0; module < WGF_CAUSAL_MODULES; module++)
            wgf_affine_release(model->context, model->layers[i].modules[module]);
        wgf_buffer_release(model->context, model->layers[i].keys);
        wgf_buffer_release(model->context, model->layers[i].values);
    }
    free(model->layers);
    *model = (wgf_causal){.context = model->context, .config = model->config};
}
