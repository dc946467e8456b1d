// A BERT with random weights, and its forward pass in float64.
#ifndef WGF_LAB_ENCODER_RANDOM_BERT_H
#define WGF_LAB_ENCODER_RANDOM_BERT_H

#include "base/arena.h"

#include <wgflash/models.h>

typedef struct lab_bert {
    const wgf_encoder_config *config; // with GELU, mean pooling and normalizing
    wgf_weight *weights;              // f32
    size_t weight_count;
    wgf_arena arena; // free this, even after a failure
} lab_bert;

// These two give false if out of memory.
bool lab_bert_init(lab_bert *model, const wgf_encoder_config *config);
bool lab_bert_embed(const lab_bert *model, const int32_t *ids, uint32_t length, double *embedding);

#endif
