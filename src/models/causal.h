// A causal language model: its weights and cache on the device, and one step of it as a list.
#ifndef WGF_MODELS_CAUSAL_H
#define WGF_MODELS_CAUSAL_H

#include "models/plans.h"
#include "models/weights.h"

// ---- causal_config.c

// Also fills in the defaults that do not depend on a device.
wgf_status wgf_causal_check_config(wgf_decoder_config *config, wgf_error *error);

static inline bool wgf_is_llama(const wgf_decoder_config *config) {
    return config->architecture == WGF_ARCHITECTURE_LLAMA;
}

static inline bool wgf_is_gpt2(const wgf_decoder_config *config) {
    return config->architecture == WGF_ARCHITECTURE_GPT2;
}

// Its norms have no gains, and each head of Q and K goes through one too.
static inline bool wgf_is_nanogpt_v2(const wgf_decoder_config *config) {
    return config->architecture == WGF_ARCHITECTURE_NANOGPT_V2;
}

// ---- causal_weights.c

typedef enum wgf_causal_module {
    WGF_CAUSAL_ATTENTION_NORM,
    WGF_CAUSAL_QKV,
    WGF_CAUSAL_MIX, // the projection after attention
    WGF_CAUSAL_MLP_NORM,
    WGF_CAUSAL_UP, // in a Llama, the gate and then the up projection
    WGF_CAUSAL_DOWN,
    WGF_CAUSAL_MODULES,
} wgf_causal_module;

typedef struct wgf_causal_layer {
    wgf_affine modules[WGF_CAUSAL_MODULES]; // the norms' are f32, as the residual stream is
    wgf_buffer *keys, *values;              // the cache: [pages, WGF_PAGE_TOKENS, kv_heads, head_dim]
} wgf_causal_layer;

typedef struct wgf_causal {
    wgf_context *context;
    wgf_decoder_config config; // checked, and with no field left to a default
    uint64_t binding_bytes;    // the most that the device binds
    uint32_t bindings;         // and how many, in a dispatch
    wgf_buffer *words;
    wgf_buffer *head;      // NULL if it is tied to `words`
    wgf_buffer *positions; // if the model is without_rope
    wgf_buffer *cos, *sin; // if not: f32 [context_length, head_dim / 2]
    wgf_affine final_norm;
    wgf_causal_layer *layers;
    wgf_list *quantizing; // with a weight_format: fills in the matrices, and must run before any pass
    wgf_buffer *results;  // of the latest step: wgf_word [WGF_RESULT_COLUMNS, WGF_MOST_RESULTS]
} wgf_causal;

// Fills in the weights of a model that has its context and config. Unload it even after a failure.
wgf_status wgf_causal_load(wgf_causal *model, const wgf_weight *weights, size_t count, wgf_error *error);
void wgf_causal_unload(wgf_causal *model);

// The format of `words` and `head`. The logits suffer most from four bits, so these two get eight.
static inline uint32_t wgf_causal_table_format(const wgf_decoder_config *config) {
    return config->weight_format ? WGF_BLOCKS_Q8_0 : WGF_BLOCKS_NONE;
}

// ---- causal_cache.c

enum { WGF_PAGE_TOKENS = 16 };

uint32_t wgf_causal_key_dtype(const wgf_decoder_config *config);

// Of one token in one layer. Its values take no more than its keys.
uint64_t wgf_causal_key_bytes(const wgf_decoder_config *config);
uint64_t wgf_causal_value_bytes(const wgf_decoder_config *config);

// Makes each layer's cache, and the rotary tables. wgf_causal_unload releases them.
wgf_status wgf_causal_make_cache(wgf_causal *model, wgf_error *error);
wgf_status wgf_causal_make_angles(wgf_causal *model, wgf_error *error);

// ---- causal_step.c

typedef enum wgf_pass_kind {
    WGF_PASS_DECODE, // one token of each sequence, whose id is in the results
    WGF_PASS_MIXED,  // any number of tokens of each
    WGF_PASS_SCORE,  // tokens of one sequence, with a result for every one
} wgf_pass_kind;

// The tensors in a pass's input buffer, all of 32-bit elements.
typedef enum wgf_input {
    WGF_INPUT_TOKEN_COUNT,
    WGF_INPUT_RESULT_COUNT,
    WGF_INPUT_STARTS, // from here to TOP_P, for each sequence
    WGF_INPUT_LENGTHS,
    WGF_INPUT_LAST_TOKENS,
    WGF_INPUT_TEMPERATURES,
    WGF_INPUT_RANDOMS,
    WGF_INPUT_TOP_K,
    WGF_INPUT_TOP_P,
    WGF_INPUT_IDS, // from here to TARGETS, for each token
    WGF_INPUT_POSITIONS,
    WGF_INPUT_TARGETS,    // where the next token's logit is, among all the logits of the step
    WGF_INPUT_PAGE_TABLE, // last, so that the rows not in use need not be written
    WGF_INPUTS,
} wgf_input;

typedef union wgf_word {
    int32_t whole;
    float real;
} wgf_word;

// Up to this many, a decode step's time goes to latency, and not to the memory's bandwidth.
enum { WGF_FEW_SEQUENCES = 16 };

// A step has a result for each sequence, or if it scores, for each token.
enum { WGF_MOST_RESULTS = 256 };
enum {
    WGF_RESULT_CHOICE,    // the id that was drawn; or in scoring, the logit of the next token
    WGF_RESULT_TOP_LOGIT, // in scoring, as is the next
    WGF_RESULT_TOP_PROBABILITY,
    WGF_RESULT_COLUMNS,
};

// One step for batches up to a capacity, with the memory that it works in.
typedef struct wgf_causal_pass {
    uint32_t kind; // a wgf_pass_kind
    uint32_t max_tokens, max_sequences;
    uint32_t max_keys; // of a sequence
    wgf_list *list;    // NULL until recorded
    wgf_buffer *input;
    wgf_buffer *residual, *normed, *qkv, *mixed, *wide, *gated, *logits;
    uint64_t input_at[WGF_INPUTS + 1]; // in elements
    wgf_word *staging;                 // the host's image of `input`
    uint64_t bytes;                    // on the device, with the list's own
} wgf_causal_pass;

// A sequence's part in a step.
typedef struct wgf_causal_row {
    const int32_t *ids;   // NULL if its one token is what the step before draws in this row. Scoring reads one more
    const int32_t *pages; // enough for first + count tokens
    uint32_t first, count;
    float temperature, top_p, random;
    uint32_t top_k;
} wgf_causal_row;

// Makes a pass's input, on both sides.
wgf_status wgf_causal_make_input(const wgf_causal *model, wgf_causal_pass *pass, wgf_error *error);

// Writes a batch that fits, and submits the pass. Either all rows have their ids, or none has.
wgf_status wgf_causal_submit(const wgf_causal *model, wgf_causal_pass *pass, const wgf_causal_row *rows, uint32_t count,
                             wgf_error *error);

static inline uint32_t wgf_pages_for(uint32_t tokens) {
    return (tokens + WGF_PAGE_TOKENS - 1) / WGF_PAGE_TOKENS;
}

// ---- causal_pass.c

// Bytes of a token in the widest activation but the logits.
uint64_t wgf_causal_widest_row(const wgf_decoder_config *config);

// Records a pass that has its kind and capacities; the caller finishes the list. Release the pass even after a failure.
wgf_status wgf_causal_record(const wgf_causal *model, wgf_causal_pass *pass, wgf_plan_log *log, wgf_error *error);

wgf_status wgf_causal_visit(const wgf_causal *model, const wgf_causal_pass *pass, wgf_pass_visitor visitor,
                            wgf_error *error);

// Keeps the kind and capacities, so that the pass can be recorded again.
void wgf_causal_release_pass(const wgf_causal *model, wgf_causal_pass *pass);

#endif
