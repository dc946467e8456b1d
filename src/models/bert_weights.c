// Where BERT's weights are in a Hugging Face checkpoint.
#include "models/bert.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Modules of the checkpoint that are stacked into one of ours. Each is [outputs, inputs]; a layer norm has no inputs.
typedef struct source {
    const char *parts[WGF_MAX_PARTS];
    uint32_t outputs, inputs;
} source;

static wgf_status load_stack(const wgf_bert *model, const wgf_weight_set *checkpoint, const char *scope, source from,
                             const char *member, wgf_buffer **buffer, wgf_error *error) {
    uint32_t rows = from.inputs > 0 ? from.outputs : 0;
    uint32_t columns = from.inputs > 0 ? from.inputs : from.outputs;
    wgf_stack stack = {0};
    for (size_t i = 0; i < WGF_MAX_PARTS && from.parts[i]; i++) {
        char name[128];
        snprintf(name, sizeof name, "%s.%s.%s", scope, from.parts[i], member);
        WGF_TRY(wgf_weight_set_find(checkpoint, name, rows, columns, &stack.parts[i], error));
    }
    return wgf_weights_upload(model->context, model->config.dtype, &stack, buffer, error);
}

static wgf_status load_affine(const wgf_bert *model, const wgf_weight_set *checkpoint, const char *scope, source from,
                              wgf_affine *affine, wgf_error *error) {
    WGF_TRY(load_stack(model, checkpoint, scope, from, "weight", &affine->weight, error));
    from.inputs = 0;
    return load_stack(model, checkpoint, scope, from, "bias", &affine->bias, error);
}

static wgf_status load_embeddings(wgf_bert *model, const wgf_weight_set *checkpoint, wgf_error *error) {
    const wgf_encoder_config *config = &model->config;
    source words = {{"word_embeddings"}, config->vocab_size, config->width};
    WGF_TRY(load_stack(model, checkpoint, "embeddings", words, "weight", &model->words, error));

    // Every token of a single text has type 0, so that embedding is added here, once.
    wgf_stack positions = {0};
    WGF_TRY(wgf_weight_set_find(checkpoint, "embeddings.position_embeddings.weight", config->max_positions,
                                config->width, &positions.parts[0], error));
    WGF_TRY(wgf_weight_set_find(checkpoint, "embeddings.token_type_embeddings.weight", WGF_ANY_ROWS, config->width,
                                &positions.added, error));
    WGF_TRY(wgf_weights_upload(model->context, config->dtype, &positions, &model->positions, error));

    source norm = {{"LayerNorm"}, config->width, 0};
    return load_affine(model, checkpoint, "embeddings", norm, &model->embedding_norm, error);
}

wgf_status wgf_bert_load(wgf_bert *model, const wgf_weight *weights, size_t count, wgf_error *error) {
    const wgf_weight_set checkpoint = {weights, count, "bert."};
    uint32_t width = model->config.width;
    uint32_t inner = model->config.inner_width;
    const source sources[WGF_BERT_MODULES] = {
        [WGF_BERT_QKV] = {{"attention.self.query", "attention.self.key", "attention.self.value"}, width, width},
        [WGF_BERT_MIX] = {{"attention.output.dense"}, width, width},
        [WGF_BERT_MIX_NORM] = {{"attention.output.LayerNorm"}, width, 0},
        [WGF_BERT_UP] = {{"intermediate.dense"}, inner, width},
        [WGF_BERT_DOWN] = {{"output.dense"}, width, inner},
        [WGF_BERT_DOWN_NORM] = {{"output.LayerNorm"}, width, 0},
    };
    WGF_TRY(load_embeddings(model, &checkpoint, error));
    model->layers = calloc(model->config.layers, sizeof *model->layers);
    if (!model->layers) return wgf_fail_memory(error);
    for (uint32_t layer = 0; layer < model->config.layers; layer++) {
        char scope[32];
        snprintf(scope, sizeof scope, "encoder.layer.%" PRIu32, layer);
        for (int module = 0; module < WGF_BERT_MODULES; module++)
            WGF_TRY(load_affine(model, &checkpoint, scope, sources[module], &model->layers[layer][module], error));
    }
    return WGF_OK;
}

void wgf_bert_unload(wgf_bert *model) {
    wgf_buffer_release(model->context, model->words);
    wgf_buffer_release(model->context, model->positions);
    wgf_affine_release(model->context, model->embedding_norm);
    for (uint32_t layer = 0; model->layers && layer < model->config.layers; layer++)
        for (int module = 0; module < WGF_BERT_MODULES; module++)
            wgf_affine_release(model->context, model->layers[layer][module]);
    free(model->layers);
    *model = (wgf_bert){.context = model->context, .config = model->config};
}
