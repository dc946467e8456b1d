// AdamW with global-norm clipping and loss scaling, wholly on the GPU. A step is three operators:
//
//   adamw_measure  for each flat tensor of gradients: their size, as a row of SQUARES
//   adamw_decide   once: from all those rows, whether to take the step, how to scale it, and the next loss scale
//   adamw          for each flat tensor of parameters: the update
//
// All tensors are dense. Each NEW_ output is meant to take the place of the input of that name, which needs no copy.
#ifndef WGFLASH_OPS_ADAMW_H
#define WGFLASH_OPS_ADAMW_H

#include <wgflash/wgflash.h>

enum { WGF_OP_ADAMW_MEASURE = 33, WGF_OP_ADAMW_DECIDE = 34, WGF_OP_ADAMW = 35 };

// The tensor STATE, i32 [8]. With the weights and moments, it is all that a checkpoint needs.
// Before the first step, write {.loss_scale = ...}: 1 if the loss is not scaled.
typedef struct wgf_adamw_state {
    float loss_scale;       // positive: what the next gradients must be multiplied by
    uint32_t steps;         // taken, and not skipped
    uint32_t skipped_steps; // in all
    uint32_t good_steps;    // taken since the last skip or growth
    // Of the last step:
    uint32_t was_skipped; // 0 or 1
    float gradient_norm;  // without the loss scale, and before clipping. Infinity if a gradient was not finite
    float factors[2];     // the gradients are multiplied by both, since an f32 may not hold their product
} wgf_adamw_state;

enum { WGF_ADAMW_STATE_WORDS = 8, WGF_ADAMW_SQUARES_WORDS = 4 };

// ---- adamw_measure

enum {
    WGF_ADAMW_MEASURE_GRADIENTS, // [count]
    // f32 [4], an output. The sum of squares is [0] * 2^-176 + [1] + [2] * 2^176, which no finite gradients overflow.
    // [3] is 1 if a gradient is not finite, and the others then mean nothing; else it is 0.
    WGF_ADAMW_MEASURE_SQUARES,
};

typedef struct wgf_adamw_measure_desc {
    wgf_desc base;
    uint32_t dtype; // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t count;
} wgf_adamw_measure_desc;

#define WGF_ADAMW_MEASURE(...)                                                                                         \
    (&(wgf_adamw_measure_desc){.base = {sizeof(wgf_adamw_measure_desc), WGF_OP_ADAMW_MEASURE}, __VA_ARGS__}.base)

// ---- adamw_decide
//
// A step is skipped if a gradient is not finite, or if their norm after clipping passes 2^63, which a second moment
// could not hold. A dynamic loss scale is then halved; it is doubled after growth_interval steps with no skip.

enum {
    WGF_ADAMW_DECIDE_SQUARES,   // f32 [tensors, 4]
    WGF_ADAMW_DECIDE_STATE,     // i32 [8]
    WGF_ADAMW_DECIDE_NEW_STATE, // i32 [8]: an output
};

typedef struct wgf_adamw_decide_desc {
    wgf_desc base;
    uint32_t tensors;         // 0: 1
    float max_norm;           // gradients are scaled down to this norm. 0: no clipping
    uint32_t growth_interval; // 0: the loss scale is fixed
    float min_loss_scale;     // 0: 1
    float max_loss_scale;     // 0: 2^24
    uint32_t reserved;        // 0
} wgf_adamw_decide_desc;

#define WGF_ADAMW_DECIDE(...)                                                                                          \
    (&(wgf_adamw_decide_desc){.base = {sizeof(wgf_adamw_decide_desc), WGF_OP_ADAMW_DECIDE}, __VA_ARGS__}.base)

// ---- adamw
//
// With g the gradient times the state's factors, and t its steps:
//
//   m = beta1 m + (1 - beta1) g,  v = beta2 v + (1 - beta2) g^2
//   w = w - learning_rate * (m / (1 - beta1^t) / (sqrt(v / (1 - beta2^t)) + epsilon) + weight_decay w)
//
// In a skipped step the outputs get the old values.

enum {
    WGF_ADAMW_GRADIENTS,     // [count]
    WGF_ADAMW_WEIGHTS,       // f32 [count]
    WGF_ADAMW_M,             // f32 [count], zeros at first
    WGF_ADAMW_V,             // the same
    WGF_ADAMW_STATE,         // i32 [8], as adamw_decide left it
    WGF_ADAMW_LEARNING_RATE, // f32 [1], read at each run
    WGF_ADAMW_NEW_WEIGHTS,   // f32 [count]: an output, as are the rest
    WGF_ADAMW_NEW_M,
    WGF_ADAMW_NEW_V,
    WGF_ADAMW_COPY, // [count]: the new weights again, in copy_dtype
};

typedef struct wgf_adamw_desc {
    wgf_desc base;
    uint32_t dtype;      // WGF_F32, WGF_F16 or WGF_BF16, of GRADIENTS
    uint32_t copy_dtype; // one of those. 0: there is no COPY
    uint32_t count;
    uint32_t undecayed; // the last this many weights have no decay: put gains and biases there
    float beta1, beta2; // below 1. 0: 0.9 and 0.999
    float epsilon;      // 0: 1e-8
    float weight_decay;
} wgf_adamw_desc;

#define WGF_ADAMW(...) (&(wgf_adamw_desc){.base = {sizeof(wgf_adamw_desc), WGF_OP_ADAMW}, __VA_ARGS__}.base)

#endif
