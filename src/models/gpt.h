// A GPT in training: its parameters and activations on the device, and the lists that work on them.
#ifndef WGF_MODELS_GPT_H
#define WGF_MODELS_GPT_H

#include "base/arena.h"
#include "models/plans.h"
#include "models/weights.h"

#include <wgflash/ops/adamw.h>
#include <wgflash/trainer.h>

// ---- Parameters

// What the device holds for each parameter. All are f32 but the last, the f16 copy of a matrix that products read.
typedef enum wgf_facet { WGF_WEIGHTS, WGF_M, WGF_V, WGF_GRADIENTS, WGF_HALVES, WGF_FACETS } wgf_facet;

// Parameters that lie end to end, so that one dispatch updates them all. The gaps hold zeros, and go on doing so.
typedef struct wgf_bank {
    wgf_buffer *facets[WGF_FACETS];
    uint64_t count;
    bool of_matrices; // or of vectors, which have no decay and no f16 copy
} wgf_bank;

typedef struct wgf_parameter {
    char name[48];
    uint64_t rank, shape[2], count;
    double mean, deviation; // at first
    const wgf_bank *bank;
    uint64_t offset; // in elements
} wgf_parameter;

// A linear layer, whose matrix is [inputs, outputs] as in GPT-2's checkpoints; or a norm. Either part may be NULL.
typedef struct wgf_module {
    const wgf_parameter *weight, *bias;
} wgf_module;

// ---- The model

// Half of a layer: stream += narrow(f(widen(norm(stream)))), where f is attention or an activation. The buffers are
// what the backward pass needs of the forward one, with a row for each token.
typedef struct wgf_branch {
    wgf_module norm, widen, narrow;
    wgf_buffer *stream; // f32, as the branch found it
    wgf_buffer *normed;
    wgf_buffer *wide;  // what f was given: Q, K and V, or the activation's input
    wgf_buffer *mixed; // what it gave
    wgf_buffer *lse;   // attention's
    wgf_buffer *qk;    // if Q and K have a norm: its result, rotated. Otherwise they are rotated within `wide`
} wgf_branch;

typedef struct wgf_allocation {
    struct wgf_allocation *next;
    wgf_buffer **buffer;
    uint64_t bytes;
} wgf_allocation;

// What the host reads after a step or an evaluation.
typedef struct wgf_gpt_report {
    wgf_adamw_state optimizer;
    float losses[]; // of each chunk
} wgf_gpt_report;

// Dropout's random state. Each step has 2^32 offsets of its own.
typedef struct wgf_gpt_random {
    uint32_t seed[2], offset, steps;
} wgf_gpt_random;

typedef struct wgf_gpt {
    wgf_context *context;
    wgf_trainer_config config; // checked, and with no field left to a default
    wgf_arena arena;
    wgf_allocation *allocations; // of all the buffers below
    uint64_t state_bytes, activation_bytes;

    wgf_parameter *parameters;
    wgf_bank *banks;
    uint32_t parameter_count, bank_count;
    const wgf_parameter *words, *positions; // the second is NULL with rotary positions
    wgf_branch
        *branches; // attention and feed-forward by turns; then the head, which has only a norm, stream and normed

    // The logits dwarf all other activations, so the head works through the tokens in chunks.
    uint32_t tokens, chunk_tokens, chunk_count;
    uint32_t padded_vocab; // whole tiles of the matrix units. The words added are zeros, and the loss leaves them out
    wgf_buffer *logits;

    // The backward pass uses these again for each branch.
    wgf_buffer *d_stream; // f32
    wgf_buffer *d_branch; // d_stream in the activations' type and after dropout. NULL if that would change nothing
    wgf_buffer *d_narrow, *d_qkv;

    wgf_buffer *ids, *labels, *learning_rate, *random, *report;
    wgf_buffer *shares, *scales; // f32 for each chunk: its share of the labels, and that times the loss scale
    wgf_buffer *squares;         // for each bank, as adamw_measure gives them
} wgf_gpt;

static inline bool wgf_gpt_is_gpt2(const wgf_trainer_config *config) {
    return config->architecture == WGF_TRAINER_GPT2;
}

static inline bool wgf_gpt_is_v2(const wgf_trainer_config *config) {
    return config->architecture == WGF_TRAINER_V2;
}

static inline bool wgf_gpt_has_rope(const wgf_trainer_config *config) {
    return !wgf_gpt_is_gpt2(config) && !config->without_rope;
}

static inline bool wgf_branch_attends(uint32_t number) {
    return number % 2 == 0;
}

static inline wgf_branch *wgf_gpt_head(const wgf_gpt *model) {
    return model->branches + (size_t)2 * model->config.layers;
}

// ---- gpt_config.c

// Also fills in the defaults.
wgf_status wgf_gpt_check_config(wgf_trainer_config *config, wgf_error *error);

// Appends the config.json of the model.
void wgf_gpt_print_config(const wgf_trainer_config *config, wgf_text *json);

// Where in a step's random offsets a dropout begins. Each branch has one of its output, and one for attention.
static inline uint64_t wgf_gpt_random_offset(const wgf_trainer_config *config, uint32_t branch, bool in_attention) {
    uint64_t per_branch = 64 * (1 + (uint64_t)config->batch * config->heads);
    return branch * per_branch + (in_attention ? 64 : 0);
}

// ---- gpt_parameters.c

// Names the parameters, and gives each its place in a bank of at most `bank_bytes`, or else a bank of its own.
wgf_status wgf_gpt_list_parameters(wgf_gpt *model, uint64_t bank_bytes, wgf_error *error);

// Writes the first weights.
wgf_status wgf_gpt_initialize(const wgf_gpt *model, wgf_error *error);

// No view if there is no parameter.
wgf_view wgf_facet_of(const wgf_parameter *parameter, wgf_facet facet);

// ---- gpt_memory.c

// Sizes all buffers of a model that has its config, and makes none. Its byte counts are set even if it is too large
// for the device. Release it even after a failure.
wgf_status wgf_gpt_lay_out(wgf_gpt *model, const wgf_caps *caps, wgf_error *error);
wgf_status wgf_gpt_allocate(wgf_gpt *model, wgf_error *error);

// Releases the buffers. The arena is the caller's to free.
void wgf_gpt_release(wgf_gpt *model);

// ---- gpt_lists.c

typedef enum wgf_gpt_list {
    WGF_GPT_STEP,
    WGF_GPT_EVALUATION,
    WGF_GPT_HALVING, // makes the f16 copies, after the host has written weights. A step leaves them up to date
    WGF_GPT_LISTS,
} wgf_gpt_list;

// Records a list, which the caller finishes, and releases even after a failure.
wgf_status wgf_gpt_record(const wgf_gpt *model, wgf_gpt_list which, wgf_list **list, wgf_plan_log *log,
                          wgf_error *error);

#endif
