#include "lab/models/random_models.h"

#include <math.h>
#include <stdio.h>

// The order of the weights: these, then each layer's.
enum { WORDS, FINAL_NORM, FIRST_LAYER };
enum { ATTENTION_NORM, QUERY, KEY, VALUE, MIX, MLP_NORM, GATE, UP, DOWN, PER_LAYER };

// ---- Weights

// A linear layer that keeps the variance of its input; or a norm, if there are no `inputs`.
static void add_module(lab_random_model *model, const char *scope, const char *member, uint32_t outputs,
                       uint32_t inputs) {
    lab_add_weight(model, scope, member, outputs, inputs, inputs > 0 ? 0 : 1, inputs > 0 ? sqrt(3.0 / inputs) : 0.2);
}

bool lab_llama_init(lab_random_model *model, const wgf_decoder_config *config) {
    if (!lab_reserve_weights(model, FIRST_LAYER + PER_LAYER * config->layers)) return false;
    uint32_t width = config->width;
    add_module(model, "embed_tokens", "weight", config->vocab_size, width);
    add_module(model, "norm", "weight", width, 0);
    for (uint32_t layer = 0; layer < config->layers; layer++) {
        char scope[32];
        snprintf(scope, sizeof scope, "layers.%u", (unsigned)layer);
        add_module(model, scope, "input_layernorm.weight", width, 0);
        add_module(model, scope, "self_attn.q_proj.weight", config->heads * config->head_dim, width);
        add_module(model, scope, "self_attn.k_proj.weight", config->kv_heads * config->head_dim, width);
        add_module(model, scope, "self_attn.v_proj.weight", config->kv_heads * config->head_dim, width);
        add_module(model, scope, "self_attn.o_proj.weight", width, config->heads * config->head_dim);
        add_module(model, scope, "post_attention_layernorm.weight", width, 0);
        add_module(model, scope, "mlp.gate_proj.weight", config->inner_width, width);
        add_module(model, scope, "mlp.up_proj.weight", config->inner_width, width);
        add_module(model, scope, "mlp.down_proj.weight", width, config->inner_width);
    }
    return !model->arena.failed;
}

// ---- The forward pass

typedef struct text {
    const wgf_decoder_config *config;
    size_t length;
    wgf_arena *arena; // of one layer's activations
    double *x;        // the residual stream
} text;

// These two give NULL if they are given it, or are out of memory.
static double *linear(const text *t, const wgf_weight *matrix, const double *in) {
    double *out = in ? wgf_arena_alloc(t->arena, t->length * matrix->shape[0] * sizeof *out) : NULL;
    if (out) lab_add_product(matrix, t->length, in, out);
    return out;
}

static double *normalize(const text *t, const wgf_weight *gain) {
    size_t width = t->config->width;
    double *out = wgf_arena_alloc(t->arena, t->length * width * sizeof *out);
    for (size_t row = 0; out && row < t->length * width; row += width) {
        double square = 0;
        for (size_t i = 0; i < width; i++)
            square += t->x[row + i] * t->x[row + i] / width;
        for (size_t i = 0; i < width; i++)
            out[row + i] = t->x[row + i] / sqrt(square + t->config->epsilon) * lab_values(gain)[i];
    }
    return out;
}

static void rotate(const text *t, size_t heads, double *values) {
    size_t half = t->config->head_dim / 2;
    for (size_t row = 0; row < t->length * heads; row++, values += 2 * half) {
        size_t position = row / heads;
        for (size_t i = 0; i < half; i++) {
            double angle = position * pow(t->config->rope_base, -(double)i / half);
            double first = values[i];
            values[i] = first * cos(angle) - values[i + half] * sin(angle);
            values[i + half] = first * sin(angle) + values[i + half] * cos(angle);
        }
    }
}

static bool run_layer(const text *t, const wgf_weight *layer) {
    const wgf_decoder_config *config = t->config;
    double *normed = normalize(t, layer + ATTENTION_NORM);
    double *q = linear(t, layer + QUERY, normed);
    double *k = linear(t, layer + KEY, normed);
    double *v = linear(t, layer + VALUE, normed);
    double *mixed = wgf_arena_alloc(t->arena, t->length * config->heads * config->head_dim * sizeof *mixed);
    if (!q || !k || !v || !mixed) return false;
    rotate(t, config->heads, q);
    rotate(t, config->kv_heads, k);
    lab_attend((lab_heads){t->length, config->heads, config->kv_heads, config->head_dim, true}, q, k, v, mixed);
    lab_add_product(layer + MIX, t->length, mixed, t->x);

    normed = normalize(t, layer + MLP_NORM);
    double *gate = linear(t, layer + GATE, normed);
    double *up = linear(t, layer + UP, normed);
    if (!gate || !up) return false;
    for (size_t i = 0; i < t->length * config->inner_width; i++)
        up[i] *= gate[i] / (1 + exp(-gate[i]));
    lab_add_product(layer + DOWN, t->length, up, t->x);
    return true;
}

bool lab_llama_shortfalls(const lab_random_model *model, const wgf_decoder_config *config, const int32_t *ids,
                          uint32_t first, uint32_t length, double *shortfalls) {
    const wgf_weight *weights = model->weights;
    size_t width = config->width;
    wgf_arena stream = {0};
    wgf_arena activations = {0};
    text t = {config, length - 1, &activations, wgf_arena_alloc(&stream, length * width * sizeof(double))};
    bool sound = t.x != NULL;
    for (size_t i = 0; sound && i < t.length * width; i++)
        t.x[i] = lab_values(weights + WORDS)[(size_t)ids[i / width] * width + i % width];
    for (size_t layer = 0; sound && layer < config->layers; layer++) {
        sound = run_layer(&t, weights + FIRST_LAYER + layer * PER_LAYER);
        wgf_arena_free(&activations);
    }
    const double *logits = sound ? linear(&t, weights + WORDS, normalize(&t, weights + FINAL_NORM)) : NULL;
    for (size_t token = first; logits && token < length; token++) {
        const double *row = logits + (token - 1) * config->vocab_size;
        shortfalls[token - first] = 0;
        for (size_t id = 0; id < config->vocab_size; id++)
            shortfalls[token - first] = fmax(shortfalls[token - first], row[id] - row[ids[token]]);
    }
    sound = logits != NULL;
    wgf_arena_free(&activations);
    wgf_arena_free(&stream);
    return sound;
}
