#include "models/recipe.h"

#include <math.h>

const wgf_recipe wgf_usual_recipe = {
    .arch = WGF_TRAINER_V2,
    .layers = 6,
    .heads = 4,
    .width = 256,
    .context = 128,
    .batch = 16,
    .dtype = WGF_F16,
    .steps = 1000,
    .warmup = 100,
    .validate_every = 100,
    .validation_batches = 8,
    .lr = 3e-4,
    .decay_to = 0.1,
    .weight_decay = 0.01,
    .beta1 = 0.9,
    .beta2 = 0.99,
    .clip = 1,
    .validation = 0.1,
};

wgf_trainer_config wgf_recipe_config(const wgf_recipe *recipe, uint32_t vocab_size) {
    const double almost_zero = 1e-30; // to the trainer, 0 means the default
    return *WGF_TRAINER(.architecture = recipe->arch, .vocab_size = vocab_size, .context_length = recipe->context,
                        .layers = recipe->layers, .heads = recipe->heads, .width = recipe->width,
                        .inner_width = recipe->inner_width,
                        .without_rope = recipe->arch == WGF_TRAINER_V1 && recipe->positions == WGF_POSITIONS_LEARNED,
                        .batch = recipe->batch, .dtype = recipe->dtype, .dropout = (float)recipe->dropout,
                        .label_smoothing = (float)recipe->label_smoothing,
                        .beta1 = (float)fmax(recipe->beta1, almost_zero),
                        .beta2 = (float)fmax(recipe->beta2, almost_zero),
                        .weight_decay = recipe->weight_decay > almost_zero ? (float)recipe->weight_decay : -1,
                        .clip = (float)recipe->clip, .seed = recipe->seed);
}

// It does not depend on the total of steps, so a run that is extended equals one that was as long from the start.
float wgf_recipe_learning_rate(const wgf_recipe *recipe, uint32_t step) {
    if (step <= recipe->warmup) return (float)(recipe->lr * step / recipe->warmup);
    if (recipe->decay_steps == 0) return (float)recipe->lr;
    const double pi = 3.14159265358979323846;
    double share = fmin((double)(step - recipe->warmup) / (recipe->decay_steps - recipe->warmup), 1);
    return (float)(recipe->lr * (recipe->decay_to + (1 - recipe->decay_to) * (1 + cos(pi * share)) / 2));
}
