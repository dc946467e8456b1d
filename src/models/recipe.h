// How a run of training goes, so that the command line and JavaScript take the same steps for the same options.
#ifndef WGF_MODELS_RECIPE_H
#define WGF_MODELS_RECIPE_H

#include <wgflash/trainer.h>

enum { WGF_POSITIONS_ROTARY, WGF_POSITIONS_LEARNED };

// The options of `wgflash train` that a checkpoint remembers, under their names.
typedef struct wgf_recipe {
    uint32_t arch, positions, layers, heads, width, inner_width, context, batch, dtype, seed;
    uint32_t steps, warmup, decay_steps, save_every, validate_every, validation_batches;
    double lr, decay_to, weight_decay, beta1, beta2, clip, dropout, label_smoothing, validation;
} wgf_recipe;

extern const wgf_recipe wgf_usual_recipe;

wgf_trainer_config wgf_recipe_config(const wgf_recipe *recipe, uint32_t vocab_size);

// Steps count from 1.
float wgf_recipe_learning_rate(const wgf_recipe *recipe, uint32_t step);

#endif
