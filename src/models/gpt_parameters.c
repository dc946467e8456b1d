// The parameters of each architecture: their names, their places on the device, and their first values.
#include "models/gpt.h"

#include "base/scramble.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// In elements. Each parameter then starts where a binding can, in f16 too.
enum { ALIGNMENT = 128 };
enum { MOST_PER_LAYER = 12, MOST_OUTSIDE_LAYERS = 4, CHUNK_VALUES = 1 << 18 };

static const double usual_deviation = 0.02;

typedef struct lister {
    wgf_gpt *model;
    uint64_t bank_elements;
    wgf_bank *open_banks[2]; // by of_matrices
    char scope[16];          // that names open with
} lister;

// ---- Listing

// A vector has no `rows`.
static wgf_parameter *add(lister *l, const char *module, const char *member, uint32_t rows, uint32_t columns) {
    wgf_parameter *parameter = &l->model->parameters[l->model->parameter_count++];
    bool is_matrix = rows > 0;
    *parameter = (wgf_parameter){.rank = is_matrix ? 2 : 1,
                                 .shape = {is_matrix ? rows : columns, columns},
                                 .count = wgf_max(rows, 1) * columns,
                                 .deviation = is_matrix ? usual_deviation : 0};
    snprintf(parameter->name, sizeof parameter->name, "transformer.%s%s.%s", l->scope, module, member);
    return parameter;
}

static void place(lister *l, wgf_parameter *parameter, uint64_t elements) {
    bool is_matrix = parameter->rank == 2;
    wgf_bank **bank = &l->open_banks[is_matrix];
    elements = wgf_round_up(elements, ALIGNMENT);
    if (!*bank || (*bank)->count + elements > l->bank_elements) *bank = &l->model->banks[l->model->bank_count++];
    parameter->bank = *bank;
    parameter->offset = (*bank)->count;
    (*bank)->count += elements;
    (*bank)->of_matrices = is_matrix;
}

static const wgf_parameter *add_bias(lister *l, const char *module, uint32_t columns) {
    return wgf_gpt_is_gpt2(&l->model->config) ? add(l, module, "bias", 0, columns) : NULL;
}

static wgf_module add_norm(lister *l, const char *module) {
    const wgf_trainer_config *config = &l->model->config;
    if (wgf_gpt_is_v2(config)) return (wgf_module){0};
    wgf_parameter *gain = add(l, module, "weight", 0, config->width);
    gain->mean = 1;
    return (wgf_module){gain, add_bias(l, module, config->width)};
}

// A matrix that writes to the residual stream may start `small`, so that the stream does not grow with the depth.
static wgf_module add_linear(lister *l, const char *module, uint32_t inputs, uint32_t outputs, bool small) {
    wgf_parameter *matrix = add(l, module, "weight", inputs, outputs);
    if (small) matrix->deviation /= sqrt(2.0 * l->model->config.layers);
    return (wgf_module){matrix, add_bias(l, module, outputs)};
}

static void add_layer(lister *l, wgf_branch *attention, wgf_branch *mlp) {
    const wgf_trainer_config *c = &l->model->config;
    attention->norm = add_norm(l, "ln_1");
    attention->widen = add_linear(l, "attn.c_attn", c->width, 3 * c->width, false);
    attention->narrow = add_linear(l, "attn.c_proj", c->width, c->width, wgf_gpt_is_gpt2(c));
    mlp->norm = add_norm(l, "ln_2");
    mlp->widen = add_linear(l, "mlp.c_fc", c->width, c->inner_width, false);
    mlp->narrow = add_linear(l, "mlp.c_proj", c->inner_width, c->width, true);
}

wgf_status wgf_gpt_list_parameters(wgf_gpt *model, uint64_t bank_bytes, wgf_error *error) {
    const wgf_trainer_config *config = &model->config;
    size_t most = (size_t)MOST_PER_LAYER * config->layers + MOST_OUTSIDE_LAYERS;
    model->parameters = wgf_arena_alloc(&model->arena, most * sizeof *model->parameters);
    model->banks = wgf_arena_alloc(&model->arena, most * sizeof *model->banks);
    model->branches = wgf_arena_alloc(&model->arena, (2 * config->layers + 1) * sizeof *model->branches);
    if (!model->parameters || !model->banks || !model->branches) return wgf_fail_memory(error);

    lister l = {.model = model, .bank_elements = bank_bytes / sizeof(float)};
    model->words = add(&l, "wte", "weight", config->vocab_size, config->width);
    if (!wgf_gpt_has_rope(config)) model->positions = add(&l, "wpe", "weight", config->context_length, config->width);
    wgf_branch *branch = model->branches;
    for (uint32_t layer = 0; layer < config->layers; layer++, branch += 2) {
        snprintf(l.scope, sizeof l.scope, "h.%" PRIu32 ".", layer);
        add_layer(&l, branch, branch + 1);
    }
    l.scope[0] = '\0';
    branch->norm = add_norm(&l, "ln_f");

    for (wgf_parameter *each = model->parameters; each < model->parameters + model->parameter_count; each++)
        place(&l, each, each == model->words ? (uint64_t)model->padded_vocab * config->width : each->count);
    return WGF_OK;
}

wgf_view wgf_facet_of(const wgf_parameter *parameter, wgf_facet facet) {
    if (!parameter) return (wgf_view){0};
    return wgf_view_at(parameter->bank->facets[facet], parameter->offset * (facet == WGF_HALVES ? 2 : 4));
}

// ---- First values

// Twelve uniform numbers add up to a nearly normal one, of deviation 1. No logarithm or cosine is needed, whose last
// bits would differ among C libraries.
static double normal(uint64_t key, uint64_t index) {
    uint64_t sum = 0;
    for (uint64_t draw = 0; draw < 3; draw++) {
        uint64_t bits = wgf_scramble(key + 3 * index + draw);
        sum += (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48);
    }
    return ((double)sum - 6 * 0xFFFF) * 0x1p-16;
}

static wgf_status initialize(const wgf_gpt *model, uint32_t number, float *chunk) {
    const wgf_parameter *parameter = &model->parameters[number];
    uint64_t key = wgf_scramble(wgf_scramble(model->config.seed) + number);
    wgf_view next = wgf_facet_of(parameter, WGF_WEIGHTS);
    for (uint64_t done = 0; done < parameter->count; done += CHUNK_VALUES) {
        uint64_t count = wgf_min(CHUNK_VALUES, parameter->count - done);
        for (uint64_t i = 0; i < count; i++)
            chunk[i] =
                (float)(parameter->deviation > 0 ? parameter->deviation * normal(key, done + i) : parameter->mean);
        WGF_TRY(wgf_write(model->context, next, chunk, count * sizeof *chunk));
        next.offset += count * sizeof *chunk;
    }
    return WGF_OK;
}

wgf_status wgf_gpt_initialize(const wgf_gpt *model, wgf_error *error) {
    float *chunk = malloc(CHUNK_VALUES * sizeof *chunk);
    if (!chunk) return wgf_fail_memory(error);
    wgf_status status = WGF_OK;
    for (uint32_t i = 0; i < model->parameter_count && status == WGF_OK; i++)
        status = initialize(model, i, chunk);
    free(chunk);
    return wgf_relay(model->context, status, error);
}
