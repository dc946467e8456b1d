#include "lab/models/random_models.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

// The order of the weights, as the trainer lists them: these, then each layer's, then the last norm. A module takes two
// places, for its weight and its bias.
enum { WORDS, POSITIONS, FIRST_LAYER };
enum { ATTENTION_NORM = 0, QKV = 2, MIX = 4, MLP_NORM = 6, UP = 8, DOWN = 10, PER_LAYER = 12 };

bool lab_gpt2_init(lab_random_model *model, const wgf_trainer_info *trainer) {
    if (!lab_reserve_weights(model, trainer->weight_count)) return false;
    for (const wgf_weight *each = trainer->tensors; each < trainer->tensors + trainer->weight_count; each++) {
        const char *member = strrchr(each->name, '.') + 1;
        char module[64];
        snprintf(module, sizeof module, "%.*s", (int)(member - 1 - each->name), each->name);
        bool is_gain = each->rank == 1 && strcmp(member, "weight") == 0;
        uint32_t columns = each->rank == 2 ? (uint32_t)each->shape[1] : 0;
        lab_add_weight(model, module, member, (uint32_t)each->shape[0], columns, is_gain, 0.035);
    }
    return !model->arena.failed;
}

// Activations are [length, their width].
typedef struct text {
    const wgf_trainer_config *config;
    size_t length;
    double *x, *normed, *q, *k, *v, *wide;
} text;

// Adds `outputs` of a Conv1D's outputs, from `first` on, to `out`.
static void add_linear(const text *t, const wgf_weight *module, size_t first, size_t outputs, const double *in,
                       double *out) {
    for (size_t token = 0; token < t->length; token++, in += module->shape[0], out += outputs) {
        for (size_t i = 0; i < outputs; i++)
            out[i] += lab_values(module + 1)[first + i];
        for (size_t j = 0; j < module->shape[0]; j++)
            for (size_t i = 0; i < outputs; i++)
                out[i] += in[j] * lab_values(module)[j * module->shape[1] + first + i];
    }
}

static void linear(const text *t, const wgf_weight *module, size_t first, size_t outputs, double *out) {
    memset(out, 0, t->length * outputs * sizeof *out);
    add_linear(t, module, first, outputs, t->normed, out);
}

static void run_layer(const text *t, const wgf_weight *layer) {
    const wgf_trainer_config *c = t->config;
    size_t width = c->width;
    lab_layer_norm(layer + ATTENTION_NORM, t->length, 1e-5, t->x, t->normed);
    linear(t, layer + QKV, 0, width, t->q);
    linear(t, layer + QKV, width, width, t->k);
    linear(t, layer + QKV, 2 * width, width, t->v);
    lab_attend((lab_heads){t->length, c->heads, c->heads, width / c->heads, true}, t->q, t->k, t->v, t->wide);
    add_linear(t, layer + MIX, 0, width, t->wide, t->x);

    lab_layer_norm(layer + MLP_NORM, t->length, 1e-5, t->x, t->normed);
    linear(t, layer + UP, 0, c->inner_width, t->wide);
    for (double *x = t->wide; x < t->wide + t->length * c->inner_width; x++)
        *x *= (1 + tanh(0.7978845608028654 * (*x + 0.044715 * pow(*x, 3)))) / 2;
    add_linear(t, layer + DOWN, 0, width, t->wide, t->x);
}

bool lab_gpt2_loss(const lab_random_model *model, const wgf_trainer_config *config, const int32_t *ids, uint32_t length,
                   double *loss) {
    const wgf_weight *weights = model->weights;
    size_t width = config->width;
    size_t all = length * width;
    wgf_arena arena = {0};
    double *x = wgf_arena_alloc(&arena, (6 * all + (size_t)length * config->inner_width) * sizeof *x);
    double *logits = wgf_arena_alloc(&arena, sizeof *logits * length * config->vocab_size);
    if (x && logits) {
        text t = {config, length, x, x + all, x + 2 * all, x + 3 * all, x + 4 * all, x + 5 * all};
        for (size_t i = 0; i < all; i++)
            x[i] = (double)lab_values(weights + WORDS)[(size_t)ids[i / width] * width + i % width] +
                   lab_values(weights + POSITIONS)[i];
        const wgf_weight *layer = weights + FIRST_LAYER;
        for (uint32_t i = 0; i < config->layers; i++, layer += PER_LAYER)
            run_layer(&t, layer);
        lab_layer_norm(layer, length, 1e-5, x, t.normed);
        lab_add_product(weights + WORDS, length, t.normed, logits);
        *loss = 0;
        for (size_t token = 0; token < length; token++) {
            const double *row = logits + token * config->vocab_size;
            double total = 0;
            for (size_t id = 0; id < config->vocab_size; id++)
                total += exp(row[id]);
            *loss += (log(total) - row[ids[token + 1]]) / length;
        }
    }
    bool sound = !arena.failed;
    wgf_arena_free(&arena);
    return sound;
}
