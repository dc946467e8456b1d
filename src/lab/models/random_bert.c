#include "lab/models/random_models.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// The order of the weights: these, then each layer's. A module takes two places, for its weight and its bias.
enum { WORDS, POSITIONS, TYPES, EMBEDDING_NORM, FIRST_LAYER = EMBEDDING_NORM + 2 };
enum { QUERY = 0, KEY = 2, VALUE = 4, MIX = 6, MIX_NORM = 8, UP = 10, DOWN = 12, DOWN_NORM = 14, PER_LAYER = 16 };

// ---- Weights

// A linear layer that keeps the variance of its input; or a layer norm, if there are no `inputs`.
static void add_module(lab_random_model *model, const char *scope, const char *part, uint32_t outputs,
                       uint32_t inputs) {
    char module[96];
    snprintf(module, sizeof module, "%s.%s", scope, part);
    lab_add_weight(model, module, "weight", outputs, inputs, inputs > 0 ? 0 : 1, inputs > 0 ? sqrt(3.0 / inputs) : 0.2);
    lab_add_weight(model, module, "bias", outputs, 0, 0, 0.1);
}

bool lab_bert_init(lab_random_model *model, const wgf_encoder_config *config) {
    if (!lab_reserve_weights(model, FIRST_LAYER + PER_LAYER * config->layers)) return false;
    uint32_t width = config->width;
    lab_add_weight(model, "embeddings.word_embeddings", "weight", config->vocab_size, width, 0, 1);
    lab_add_weight(model, "embeddings.position_embeddings", "weight", config->max_positions, width, 0, 1);
    lab_add_weight(model, "embeddings.token_type_embeddings", "weight", 2, width, 0, 0.1);
    add_module(model, "embeddings", "LayerNorm", width, 0);
    for (uint32_t layer = 0; layer < config->layers; layer++) {
        char scope[32];
        snprintf(scope, sizeof scope, "encoder.layer.%u", (unsigned)layer);
        add_module(model, scope, "attention.self.query", width, width);
        add_module(model, scope, "attention.self.key", width, width);
        add_module(model, scope, "attention.self.value", width, width);
        add_module(model, scope, "attention.output.dense", width, width);
        add_module(model, scope, "attention.output.LayerNorm", width, 0);
        add_module(model, scope, "intermediate.dense", config->inner_width, width);
        add_module(model, scope, "output.dense", width, config->inner_width);
        add_module(model, scope, "output.LayerNorm", width, 0);
    }
    return !model->arena.failed;
}

// ---- The forward pass. Activations are [length, width], or [length, inner_width] for `inner`

typedef struct text {
    const wgf_encoder_config *config;
    size_t length;
    double *x, *q, *k, *v, *mixed, *inner;
} text;

// Adds the module's output to `out`.
static void add_linear(const text *t, const wgf_weight *module, const double *in, double *out) {
    lab_add_product(module, t->length, in, out);
    for (size_t i = 0; i < t->length * module->shape[0]; i++)
        out[i] += lab_values(module + 1)[i % module->shape[0]];
}

static void linear(const text *t, const wgf_weight *module, const double *in, double *out) {
    memset(out, 0, t->length * module->shape[0] * sizeof *out);
    add_linear(t, module, in, out);
}

static void normalize(const text *t, const wgf_weight *module) {
    lab_layer_norm(module, t->length, t->config->epsilon, t->x, t->x);
}

static void run_layer(const text *t, const wgf_weight *layer) {
    linear(t, layer + QUERY, t->x, t->q);
    linear(t, layer + KEY, t->x, t->k);
    linear(t, layer + VALUE, t->x, t->v);
    uint32_t heads = t->config->heads;
    lab_attend((lab_heads){t->length, heads, heads, t->config->width / heads, false}, t->q, t->k, t->v, t->mixed);
    add_linear(t, layer + MIX, t->mixed, t->x);
    normalize(t, layer + MIX_NORM);
    linear(t, layer + UP, t->x, t->inner);
    for (size_t i = 0; i < t->length * t->config->inner_width; i++)
        t->inner[i] *= erfc(-t->inner[i] / sqrt(2)) / 2;
    add_linear(t, layer + DOWN, t->inner, t->x);
    normalize(t, layer + DOWN_NORM);
}

static void pool(const text *t, double *embedding) {
    size_t width = t->config->width;
    double square = 0;
    for (size_t i = 0; i < width; i++) {
        embedding[i] = 0;
        for (size_t token = 0; token < t->length; token++)
            embedding[i] += t->x[token * width + i];
        square += embedding[i] * embedding[i];
    }
    for (size_t i = 0; i < width; i++)
        embedding[i] /= sqrt(square);
}

bool lab_bert_embed(const lab_random_model *model, const wgf_encoder_config *config, const int32_t *ids,
                    uint32_t length, double *embedding) {
    const wgf_weight *weights = model->weights;
    size_t width = config->width;
    size_t size = length * width;
    wgf_arena arena = {0};
    double *x = wgf_arena_alloc(&arena, (5 * size + (size_t)length * config->inner_width) * sizeof *x);
    if (!x) return false;
    text t = {config, length, x, x + size, x + 2 * size, x + 3 * size, x + 4 * size, x + 5 * size};
    for (size_t i = 0; i < size; i++) {
        x[i] = (double)lab_values(weights + WORDS)[(size_t)ids[i / width] * width + i % width] +
               lab_values(weights + POSITIONS)[i] + lab_values(weights + TYPES)[i % width];
    }
    normalize(&t, weights + EMBEDDING_NORM);
    for (size_t layer = 0; layer < config->layers; layer++)
        run_layer(&t, weights + FIRST_LAYER + layer * PER_LAYER);
    pool(&t, embedding);
    wgf_arena_free(&arena);
    return true;
}
