// Models with random weights, and their forward passes in float64. Those that give a bool give false if out of memory.
#ifndef WGF_LAB_MODELS_RANDOM_MODELS_H
#define WGF_LAB_MODELS_RANDOM_MODELS_H

#include "base/arena.h"

#include <wgflash/trainer.h>

// Start from {0}.
typedef struct lab_random_model {
    wgf_weight *weights; // f32
    size_t weight_count;
    wgf_arena arena; // free this, even after a failure
} lab_random_model;

// ---- random_bert.c: with GELU, mean pooling and normalizing

bool lab_bert_init(lab_random_model *model, const wgf_encoder_config *config);
bool lab_bert_embed(const lab_random_model *model, const wgf_encoder_config *config, const int32_t *ids,
                    uint32_t length, double *embedding);

// ---- random_llama.c: with SiLU, a tied head, no biases, and no field left to a default

bool lab_llama_init(lab_random_model *model, const wgf_decoder_config *config);

// How far the logit of each token from ids[first] on lies below the greatest, given those before it; `first` is not 0.
bool lab_llama_shortfalls(const lab_random_model *model, const wgf_decoder_config *config, const int32_t *ids,
                          uint32_t first, uint32_t length, double *shortfalls);

// ---- random_gpt2.c

// With the names and shapes of a trainer's weights, and about the sizes that training starts from.
bool lab_gpt2_init(lab_random_model *model, const wgf_trainer_info *trainer);

// The mean over `length` tokens, each of which has the next as its label.
bool lab_gpt2_loss(const lab_random_model *model, const wgf_trainer_config *config, const int32_t *ids, uint32_t length,
                   double *loss);

// ---- random_parts.c: what they are made of

bool lab_reserve_weights(lab_random_model *model, size_t count);

// A matrix, or a vector if `columns` is 0, of values that are uniform within `spread` of `mean`.
void lab_add_weight(lab_random_model *model, const char *module, const char *member, uint32_t rows, uint32_t columns,
                    double mean, double spread);

static inline const float *lab_values(const wgf_weight *weight) {
    return weight->data;
}

// out [length, outputs] += in [length, inputs] times the transpose of the matrix.
void lab_add_product(const wgf_weight *matrix, size_t length, const double *in, double *out);

// Of `length` rows, by a gain that its bias follows. `out` may be `in`.
void lab_layer_norm(const wgf_weight *gain, size_t length, double epsilon, const double *in, double *out);

typedef struct lab_heads {
    size_t length, heads, kv_heads, head_dim;
    bool causal;
} lab_heads;

// Each tensor is [length, its heads, head_dim].
void lab_attend(lab_heads shape, const double *q, const double *k, const double *v, double *out);

#endif
