// BERT: its weights on the device, and its forward pass as a list. encoder.c feeds batches through these.
#ifndef WGF_MODELS_BERT_H
#define WGF_MODELS_BERT_H

#include "models/plans.h"
#include "models/weights.h"

// ---- bert_config.c

wgf_status wgf_bert_check_config(const wgf_encoder_config *config, wgf_error *error);

// ---- bert_weights.c

typedef enum wgf_bert_module {
    WGF_BERT_QKV,
    WGF_BERT_MIX, // the projection after attention
    WGF_BERT_MIX_NORM,
    WGF_BERT_UP,
    WGF_BERT_DOWN,
    WGF_BERT_DOWN_NORM,
    WGF_BERT_MODULES,
} wgf_bert_module;

typedef struct wgf_bert {
    wgf_context *context;
    wgf_encoder_config config; // checked, and with a dtype
    wgf_buffer *words;
    wgf_buffer *positions; // with the embedding of token type 0 added in
    wgf_affine embedding_norm;
    wgf_affine (*layers)[WGF_BERT_MODULES];
} wgf_bert;

// Fills in the buffers of a model that has its context and config. Unload it even after a failure.
wgf_status wgf_bert_load(wgf_bert *model, const wgf_weight *weights, size_t count, wgf_error *error);
void wgf_bert_unload(wgf_bert *model);

// ---- bert_pass.c

// The forward pass for batches up to a capacity, with the memory that it works in.
typedef struct wgf_bert_pass {
    uint32_t max_tokens, max_texts;
    // Its time goes to the latency of its dispatches. So they are specialized, and compute every row without first
    // waiting for the count of tokens.
    bool is_brief;
    wgf_list *list; // NULL until recorded
    wgf_buffer *input, *output;
    wgf_buffer *hidden, *middle, *branch, *wide;
    int32_t *staging; // the host's image of `input`
} wgf_bert_pass;

// Elements of a token in the widest activation, and in all of them together.
uint64_t wgf_bert_widest_row(const wgf_encoder_config *config);
uint64_t wgf_bert_all_rows(const wgf_encoder_config *config);

// Records a pass that has its capacities; the caller finishes the list. Release the pass even after a failure.
wgf_status wgf_bert_record(const wgf_bert *model, wgf_bert_pass *pass, wgf_plan_log *log, wgf_error *error);

wgf_status wgf_bert_visit(const wgf_bert *model, const wgf_bert_pass *pass, bool is_usual, wgf_pass_visitor visitor,
                          wgf_error *error);

// Writes a batch that fits, and submits the pass. `output` will hold f32 [count, width].
wgf_status wgf_bert_submit(const wgf_bert *model, wgf_bert_pass *pass, const int32_t *ids, const uint32_t *starts,
                           uint32_t count, wgf_error *error);

// Keeps the capacities, so that the pass can be recorded again.
void wgf_bert_release_pass(const wgf_bert *model, wgf_bert_pass *pass);

#endif
