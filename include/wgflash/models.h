// Whole models, built on the operators: a config, weights and token ids go in. Link with libwgflash_models.
//
// Nothing here opens a file or blocks. As in wgflash.h, failures leave their sentence in wgf_context_error.
#ifndef WGFLASH_MODELS_H
#define WGFLASH_MODELS_H

#include <wgflash/ops/matmul.h>
#include <wgflash/ops/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Checkpoints. These two come in arrays, so they never grow

// A member of a Hugging Face JSON config. Leave out those that are null. An object is given whole, and then member by
// member, under names like "rope_scaling.factor".
typedef struct wgf_setting {
    const char *name;
    const char *text; // NULL for a number or a boolean; for a list or an object, its JSON
    double number;    // true is 1, false is 0
} wgf_setting;

// A tensor in host memory: dense, little-endian, at any address.
typedef struct wgf_weight {
    const char *name;  // as in the Hugging Face checkpoint
    const char *dtype; // as safetensors spells it. Those that a model uses must be "F32", "F16" or "BF16"
    const uint64_t *shape;
    const void *data;
    uint64_t rank, bytes;
} wgf_weight;

// ---- The encoder: BERT, then pooling. Token ids in, one f32 vector for each text out

typedef struct wgf_encoder_config {
    uint32_t size;
    uint32_t vocab_size, max_positions;
    uint32_t layers, heads;
    uint32_t width;       // of a token's vector, and of an embedding; a multiple of heads
    uint32_t inner_width; // of the feed-forward block
    uint32_t activation;  // a wgf_activation
    float epsilon;        // of the layer norms. 0: 1e-5
    uint32_t pooling;     // a wgf_pooling
    uint32_t normalize;   // 1: embeddings have length 1

    // Of weights and activations; sums are in f32 either way. 0: WGF_F16, unless a weight is beyond its range.
    uint32_t dtype;

    // The most tokens in one submission; raised to max_positions, and lowered to what the device can bind.
    // 0: chosen by the kind of device.
    uint32_t batch_tokens;
} wgf_encoder_config;

#define WGF_ENCODER(...) (&(wgf_encoder_config){.size = sizeof(wgf_encoder_config), __VA_ARGS__})

// Fill in `config`, which WGF_ENCODER made: from the members of a model's config.json, and from those of the
// config.json of its sentence-transformers Pooling module. They need no device, so that a model can be refused before
// its weights are fetched; the sentence goes to `message`.
WGF_API wgf_status wgf_encoder_configure(wgf_encoder_config *config, const wgf_setting *settings, size_t count,
                                         char *message, size_t message_size);
WGF_API wgf_status wgf_encoder_configure_pooling(wgf_encoder_config *config, const wgf_setting *settings, size_t count,
                                                 char *message, size_t message_size);

typedef struct wgf_encoder wgf_encoder;

// Copies the weights to the device of a context that is ready. Names may open with "bert.", and a layer norm's may end
// in gamma and beta; weights that the encoder has no use for are ignored. *encoder is NULL after a failure.
WGF_API wgf_status wgf_encoder_create(wgf_context *context, const wgf_encoder_config *config, const wgf_weight *weights,
                                      size_t weight_count, wgf_encoder **encoder);

// A run that is under way ends with WGF_CANCELLED.
WGF_API void wgf_encoder_release(wgf_encoder *encoder);

// Starts embedding any number of texts. Text i is ids[starts[i]] to ids[starts[i + 1] - 1], special tokens included,
// and its result is row i of `embeddings`, [count, width]; a text of no tokens gives zeros. All three arrays must last
// until the callback. The first batch of each size class compiles and allocates; later ones do not.
// WGF_PENDING while another run is under way. A result that is not finite ends the run with WGF_FAILED.
WGF_API wgf_status wgf_encoder_run(wgf_encoder *encoder, const int32_t *ids, const uint32_t *starts, uint32_t count,
                                   float *embeddings, wgf_callback on_done, void *user);

// What the latest run's callback was told, or WGF_PENDING: for those who call wgf_wait in place of giving one.
WGF_API wgf_status wgf_encoder_outcome(wgf_encoder *encoder);

typedef struct wgf_encoder_info {
    const char *variants;               // of the plans made so far: "gather plain, matmul tiled, ..."
    const char *explanation;            // wgf_plan_explain of each, under a heading
    uint32_t dtype;                     // the one in use
    uint32_t max_length;                // tokens in one text
    uint32_t batch_tokens, batch_texts; // the most in one submission
} wgf_encoder_info;

// The encoder owns the result; its strings last until the next run.
WGF_API const wgf_encoder_info *wgf_encoder_describe(const wgf_encoder *encoder);

// ---- The decoder: Llama, Qwen2, GPT-2 or nanogpt. Prompts in, tokens out, for any number of requests at once

typedef enum wgf_architecture {
    WGF_ARCHITECTURE_LLAMA = 0, // also Qwen2: RMS norms, rotary positions, and a gated feed-forward block
    WGF_ARCHITECTURE_GPT2 = 1,  // layer norms, learned positions, and biases everywhere
    // As trainer.h describes them. Their weights have GPT-2's names.
    WGF_ARCHITECTURE_NANOGPT_V1 = 2,
    WGF_ARCHITECTURE_NANOGPT_V2 = 3,
} wgf_architecture;

typedef struct wgf_decoder_config {
    uint32_t size;

    // The model, as wgf_decoder_configure fills it in.
    uint32_t architecture; // a wgf_architecture
    uint32_t vocab_size, max_positions;
    uint32_t layers, heads;
    uint32_t kv_heads;            // divides heads. 0: heads
    uint32_t head_dim;            // 0: width / heads
    uint32_t width;               // of a token's vector
    uint32_t inner_width;         // of the feed-forward block
    uint32_t activation;          // a wgf_activation
    float epsilon;                // of the norms. 0: 1e-5
    uint32_t tied_head;           // 1: the logits come from the token embeddings, unless lm_head differs from them
    uint32_t window, full_layers; // past the first full_layers, a token sees only the last `window`. 0: no window

    // The biases are for WGF_ARCHITECTURE_LLAMA alone, and the rest for any model with rotary positions.
    uint32_t with_qkv_bias, with_mix_bias, with_mlp_bias; // "mix" is the projection after attention
    float rope_base;                                      // 0: 10000
    float rope_factor;                                    // divides the frequencies. 0: 1
    // Llama 3's scaling, if rope_context is not 0. A pair that turns more than rope_high_turns times in that many
    // positions keeps its frequency, one that turns less than rope_low_turns gets rope_factor, and the rest a blend.
    uint32_t rope_context;
    float rope_low_turns, rope_high_turns;

    // How to run it. wgf_decoder_configure leaves these alone.
    uint32_t dtype;          // of weights and activations, but the residual stream is f32. 0: as for the encoder
    uint32_t weight_format;  // WGF_BLOCKS_Q8_0 or WGF_BLOCKS_Q4_0: quantize the matrices on loading
    uint32_t cache_dtype;    // 0: dtype. Or WGF_E4M3FN, which leaves alone the keys of a Llama with_qkv_bias
    uint32_t context_length; // of a prompt and its reply together. 0: max_positions, but at most 8192
    uint32_t cache_tokens;   // for all sequences together; raised to context_length, lowered to what the device binds
    uint32_t max_sequences;  // that run at once. 0: 16
    uint32_t batch_tokens;   // the most in one step; longer prompts go in chunks. 0: chosen by the kind of device

    uint32_t without_rope; // part of the model. 1: WGF_ARCHITECTURE_NANOGPT_V1 has learned positions

    // How to run it, too: the most that is read ahead during a layer's attention, in decoding up to 16 sequences. See
    // wgf_list_prefetch. 0: 8 MiB on NVIDIA's Hopper, and none elsewhere. 1: none.
    uint32_t prefetch_bytes;
} wgf_decoder_config;

#define WGF_DECODER(...) (&(wgf_decoder_config){.size = sizeof(wgf_decoder_config), __VA_ARGS__})

// As wgf_encoder_configure, for the model types llama, qwen2, gpt2 and nanogpt.
WGF_API wgf_status wgf_decoder_configure(wgf_decoder_config *config, const wgf_setting *settings, size_t count,
                                         char *message, size_t message_size);

typedef struct wgf_decoder wgf_decoder;

// Copies the weights to the device of a context that is ready, and makes the cache. Names may open with "model." or
// "transformer."; weights that the decoder has no use for are ignored. *decoder is NULL after a failure.
WGF_API wgf_status wgf_decoder_create(wgf_context *context, const wgf_decoder_config *config, const wgf_weight *weights,
                                      size_t weight_count, wgf_decoder **decoder);

// Requests that have not ended do so with WGF_CANCELLED, here or in a later wgf_poll.
WGF_API void wgf_decoder_release(wgf_decoder *decoder);

// Why a token is the last of its reply.
typedef enum wgf_ending {
    WGF_ENDING_NONE = 0,
    WGF_ENDING_STOP_ID = 1, // the token is one of stop_ids
    WGF_ENDING_MAX_TOKENS = 2,
    WGF_ENDING_CONTEXT = 3, // the prompt and the reply fill the context
} wgf_ending;

// `ending` is a wgf_ending. As any callback, it may add and cancel requests, and release the decoder.
typedef void (*wgf_token_callback)(int32_t id, uint32_t ending, void *user);

typedef struct wgf_request {
    uint32_t size;
    uint32_t prompt_length; // from 1 to context_length
    const int32_t *prompt;
    const int32_t *stop_ids;
    uint32_t stop_count;
    uint32_t max_tokens; // of the reply. 0: until the context is full. The cache is reserved for all of them

    float temperature; // 0: always the most likely token
    float top_p;       // 0 or 1: all
    uint32_t top_k;    // 0: all
    uint32_t reserved; // 0
    uint64_t seed;     // the random numbers depend on this alone

    // If not NULL, there is no reply, and the prompt is scored: element i of these prompt_length - 1 receives the
    // natural logarithm of the probability of token i + 1. It must last until on_done.
    float *log_probabilities;

    wgf_token_callback on_token; // may be NULL
    wgf_callback on_done;        // after the last token. WGF_FAILED if the logits were not finite
    void *user;
} wgf_request;

#define WGF_REQUEST(...) (&(wgf_request){.size = sizeof(wgf_request), __VA_ARGS__})

// Queues a request, at any time, and copies its prompt and stop ids. Requests start in order, each once the batch and
// the cache have room for it, and advance inside wgf_poll and wgf_wait. *ticket, if given, is for wgf_decoder_cancel.
WGF_API wgf_status wgf_decoder_add(wgf_decoder *decoder, const wgf_request *request, uint64_t *ticket);

// The request gets no more tokens, and ends with WGF_CANCELLED in a later wgf_poll. One that has ended is left alone.
WGF_API void wgf_decoder_cancel(wgf_decoder *decoder, uint64_t ticket);

typedef struct wgf_decoder_info {
    const char *variants, *explanation; // as in wgf_encoder_info
    uint32_t dtype;                     // these five are the ones in use
    uint32_t context_length, cache_tokens, max_sequences, batch_tokens;
    uint32_t unfinished; // requests that run or wait

    // On the device. Scratch is all the rest, and grows when a step of a new size class first runs.
    uint64_t weight_bytes, cache_bytes, scratch_bytes;

    // Since the decoder was made, on the host's clock, without compiling. A step that holds part of a prompt counts as
    // prefill, with all its tokens; so the first token of a reply is not among decode_tokens.
    uint64_t prefill_tokens, decode_tokens;
    double prefill_seconds, decode_seconds;
} wgf_decoder_info;

// The decoder owns the result, and keeps it up to date; its strings last until the next wgf_poll or wgf_decoder_add.
WGF_API const wgf_decoder_info *wgf_decoder_describe(const wgf_decoder *decoder);

#ifdef __cplusplus
}
#endif

#endif
