// Trains a GPT with AdamW: batches of token ids go in, and losses and weights come out. Link with libwgflash_models.
//
// Nothing here opens a file or blocks. Calls take effect in the order in which they are made, so any of them may follow
// steps that are still queued. As in wgflash.h, failures leave their sentence in wgf_context_error.
#ifndef WGFLASH_TRAINER_H
#define WGFLASH_TRAINER_H

#include <wgflash/models.h>

#ifdef __cplusplus
extern "C" {
#endif

// In all three, the token embeddings are also the output matrix. The first two are those of @genai-fi/nanogpt.
typedef enum wgf_trainer_architecture {
    WGF_TRAINER_V2 = 0,   // RMS norms without gains, also of Q and K after rotary positions; squared ReLU; no biases
    WGF_TRAINER_V1 = 1,   // RMS norms with gains, rotary positions, GELU, no biases
    WGF_TRAINER_GPT2 = 2, // layer norms, learned positions, GELU, and biases everywhere
} wgf_trainer_architecture;

typedef struct wgf_trainer_config {
    uint32_t size;

    uint32_t architecture;   // a wgf_trainer_architecture
    uint32_t vocab_size;     // 0: 2000
    uint32_t context_length; // tokens in a sequence. 0: 128
    uint32_t layers, heads;  // 0: 6 and 4
    uint32_t width;          // of a token's vector; a multiple of heads. 0: 256
    uint32_t inner_width;    // of the feed-forward block. 0: 4 * width
    uint32_t without_rope;   // for WGF_TRAINER_V1 alone. 1: learned positions take the place of rotary ones

    uint32_t batch; // sequences in a step. 0: 16
    // Of activations, and of the copy of the matrices that products read. The weights themselves, their gradients and
    // moments, and the residual stream are always f32. WGF_F32 or WGF_F16. 0: WGF_F16
    uint32_t dtype;
    float dropout;         // below 1: of the branches' outputs, and in GPT-2 also of embeddings and attention's weights
    float label_smoothing; // below 1

    float beta1, beta2; // 0: 0.9 and 0.99
    float epsilon;      // AdamW's. 0: 1e-8
    float weight_decay; // of the matrices. 0: 0.01. Negative: none
    float clip;         // the greatest norm of all gradients together. 0: no clipping
    float loss_scale;   // at the first step; in f16 it then follows the gradients. 0: 128 in f16, and 1 in f32
    uint32_t reserved;  // 0

    uint64_t seed;         // the first weights and all dropout depend on this alone
    uint64_t memory_limit; // bytes of the device's memory, which WebGPU does not tell. 0: unknown
} wgf_trainer_config;

#define WGF_TRAINER(...) (&(wgf_trainer_config){.size = sizeof(wgf_trainer_config), __VA_ARGS__})

// Checks `config`, and replaces its zeros by their defaults. It needs no device; the sentence goes to `message`.
WGF_API wgf_status wgf_trainer_configure(wgf_trainer_config *config, char *message, size_t message_size);

// Stores about how many bytes of the device a trainer would take, and allocates nothing there. For a model beyond
// memory_limit or the device's limits it fails as wgf_trainer_create would, and still stores the size.
WGF_API wgf_status wgf_trainer_estimate(wgf_context *context, const wgf_trainer_config *config, uint64_t *bytes);

typedef struct wgf_trainer wgf_trainer;

// Makes the first weights on a context that is ready, allocates all that steps need, and starts compiling. If the
// device runs out of memory, on_ready may be the first to hear. *trainer is NULL after a failure of this call.
WGF_API wgf_status wgf_trainer_create(wgf_context *context, const wgf_trainer_config *config, wgf_callback on_ready,
                                      void *user, wgf_trainer **trainer);

// Set-up, steps and evaluations that have not ended do so with WGF_CANCELLED, here or in a later wgf_poll. A step,
// read or write that one of their callbacks still asks for returns WGF_CANCELLED too.
WGF_API void wgf_trainer_release(wgf_trainer *trainer);

// ---- Steps

enum {
    WGF_NO_LABEL = -100,   // leaves a token out of the loss
    WGF_TRAINER_QUEUE = 4, // steps and evaluations that may be under way at once. Two keep a GPU busy
};

// It never grows. An evaluation gives only the loss, and zeros.
typedef struct wgf_step_result {
    float loss;             // the mean over the tokens that have a label, before the update
    float gradient_norm;    // before clipping; not finite if the step was skipped
    float loss_scale;       // for the next step
    uint32_t skipped;       // 1 if a gradient was not finite, so that weights and moments stayed as they were
    uint32_t skipped_steps; // so far, with this one
} wgf_step_result;

// Queues the forward pass, the backward pass and the update. `ids` and `labels`, the tokens that should follow them,
// are both [batch, context_length], and are copied at once. `result` may be NULL, or else must last until the callback.
// WGF_PENDING until the trainer is ready, and while the queue is full.
WGF_API wgf_status wgf_trainer_step(wgf_trainer *trainer, const int32_t *ids, const int32_t *labels,
                                    float learning_rate, wgf_step_result *result, wgf_callback on_done, void *user);

// The same for the loss alone, with no dropout or label smoothing. It changes no state.
WGF_API wgf_status wgf_trainer_evaluate(wgf_trainer *trainer, const int32_t *ids, const int32_t *labels,
                                        wgf_step_result *result, wgf_callback on_done, void *user);

// ---- State. A trainer with the same config, given all of it, goes on with the same bits on the same device

typedef struct wgf_trainer_info {
    const wgf_trainer_config *config;   // with its defaults filled in
    const char *variants, *explanation; // as in wgf_encoder_info
    const char *config_json;            // with the weights, a model that the decoder runs

    // All the state, "F32" or "I32", with NULL for data. The first weight_count are the model's weights, under the
    // names that transformers gives to GPT-2's. The rest are their moments, the loss scale, step counts and random
    // state.
    const wgf_weight *tensors;
    uint32_t tensor_count, weight_count;

    uint64_t parameters;
    uint64_t steps;                         // queued so far, skipped ones too. Writing the state sets it
    uint64_t state_bytes, activation_bytes; // on the device: what follows the parameters, and all the rest
    uint32_t queued;                        // steps and evaluations that have not ended
} wgf_trainer_info;

// The trainer owns the result, and keeps it up to date.
WGF_API const wgf_trainer_info *wgf_trainer_describe(const wgf_trainer *trainer);

// Fills `data`, of exactly the tensor's bytes, with what it holds after the steps queued so far. `data` must last until
// the callback, which comes even if the trainer is released first.
WGF_API wgf_status wgf_trainer_read(wgf_trainer *trainer, const char *name, void *data, uint64_t bytes,
                                    wgf_callback on_done, void *user);

// Replaces any of the tensors, at once, even before the trainer is ready. Each must have a name, dtype and shape as in
// wgf_trainer_info, and values that training could have left; if one does not, nothing changes.
WGF_API wgf_status wgf_trainer_write(wgf_trainer *trainer, const wgf_weight *tensors, size_t count);

#ifdef __cplusplus
}
#endif

#endif
