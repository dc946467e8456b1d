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

// A member of a Hugging Face JSON config. Leave out those that are null.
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

#ifdef __cplusplus
}
#endif

#endif
