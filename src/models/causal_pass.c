// One step of a causal model, as a list. Counts, lengths and pages are read on the GPU, so the list serves every batch
// up to its capacity, at any position. A decode step is as slow as its dispatches are many: so Q, K and V come from one
// product, as the gate and the up projection do, and products add themselves to the residual stream.
#include "models/causal.h"

#include "base/array.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <wgflash/ops/append_kv.h>
#include <wgflash/ops/attention.h>
#include <wgflash/ops/binary.h>
#include <wgflash/ops/gather.h>
#include <wgflash/ops/glu.h>
#include <wgflash/ops/layer_norm.h>
#include <wgflash/ops/project_kv.h>
#include <wgflash/ops/reduce.h>
#include <wgflash/ops/rms_norm.h>
#include <wgflash/ops/sample.h>
#include <wgflash/ops/softmax.h>

// clang-format off
typedef enum role {
    WORDS, POSITIONS, ADD_POSITIONS,
    NORM, QKV, QK_NORM, APPEND, PROJECT, ATTENTION, WINDOW, MIX, UP, GATE, DOWN,
    LAST_TOKENS, FINAL_NORM, HEAD, MAXIMUM, SAMPLE, TARGETS, SOFTMAX,
    ROLES,
} role;
// clang-format on

enum { FEW_TOKENS = 8 };
enum { USUAL_KEYS = 1024 }; // in the cache of a sequence that decodes

typedef struct recorder {
    const wgf_causal *model;
    const wgf_causal_pass *pass;
    wgf_plan *plans[ROLES];
} recorder;

// ---- Memory

static uint32_t qkv_width(const wgf_decoder_config *config) {
    return (config->heads + 2 * config->kv_heads) * config->head_dim;
}

static uint32_t up_width(const wgf_decoder_config *config) {
    return wgf_is_llama(config) ? 2 * config->inner_width : config->inner_width;
}

// For a few tokens, a Llama's norms and gates are part of the products that follow them.
static bool is_fused(const wgf_decoder_config *config, const wgf_causal_pass *pass) {
    return wgf_is_llama(config) && pass->max_tokens <= FEW_TOKENS;
}

// Weights that must be cut cannot go through project_kv, and too many buffers would each cost a copy.
static bool binds_projection(const wgf_causal *model, const wgf_causal_pass *pass) {
    enum { ALWAYS = 6 }; // X, the weights, Q, the cache's two, and the pass's input
    const wgf_decoder_config *config = &model->config;
    uint32_t buffers = ALWAYS + (config->without_rope ? 0 : 2) + is_fused(config, pass) + !!config->with_qkv_bias;
    uint64_t weight_bytes = (uint64_t)qkv_width(config) * config->width * wgf_float_bytes(config->dtype);
    return buffers <= model->bindings && weight_bytes <= model->binding_bytes / 2;
}

// For a few tokens, Q, K and V go from their product straight to the cache, unless a norm comes between.
static bool projects_to_cache(const wgf_causal *model, const wgf_causal_pass *pass) {
    return pass->max_tokens <= FEW_TOKENS && !wgf_is_nanogpt_v2(&model->config) && binds_projection(model, pass);
}

static uint32_t result_rows(const wgf_causal_pass *pass) {
    return pass->kind == WGF_PASS_SCORE ? pass->max_tokens : pass->max_sequences;
}

uint64_t wgf_causal_widest_row(const wgf_decoder_config *config) {
    return wgf_max(wgf_max(qkv_width(config), up_width(config)) * wgf_float_bytes(config->dtype),
                   config->width * sizeof(float));
}

// A buffer for each activation, since a dispatch is fastest when it only reads the buffers that it does not write.
// Before and after the layers, `wide` holds rows like those of the residual stream.
static wgf_status make_buffers(const wgf_causal *model, wgf_causal_pass *pass) {
    const wgf_decoder_config *config = &model->config;
    wgf_context *context = model->context;
    uint64_t column = (uint64_t)pass->max_tokens * wgf_float_bytes(config->dtype);
    WGF_TRY(wgf_buffer_create(context, sizeof(float) * pass->max_tokens * config->width, &pass->residual));
    WGF_TRY(wgf_buffer_create(context, column * config->width, &pass->normed));
    WGF_TRY(wgf_buffer_create(context, column * qkv_width(config), &pass->qkv));
    WGF_TRY(wgf_buffer_create(context, column * config->heads * config->head_dim, &pass->mixed));
    WGF_TRY(wgf_buffer_create(context, pass->max_tokens * wgf_causal_widest_row(config), &pass->wide));
    if (wgf_is_llama(config) && !is_fused(config, pass))
        WGF_TRY(wgf_buffer_create(context, column * config->inner_width, &pass->gated));
    return wgf_buffer_create(context, sizeof(float) * result_rows(pass) * config->vocab_size, &pass->logits);
}

static wgf_view input(const recorder *to, wgf_input which) {
    return wgf_view_at(to->pass->input, to->pass->input_at[which] * sizeof(wgf_word));
}

static wgf_view result(const recorder *to, uint32_t column) {
    return wgf_view_at(to->model->results, sizeof(wgf_word) * column * WGF_MOST_RESULTS);
}

// ---- Plans

// A decode step is a dense batch, which spares attention the search for each query's sequence.
#define BATCH_AND_CACHE                                                                                                \
    .dtype = c->dtype, .kv_heads = c->kv_heads, .head_dim = c->head_dim, .batch = dense ? sequences : 0,               \
    .max_seqs = dense ? 0 : sequences, .max_tokens = dense ? 0 : tokens, .paging = WGF_PAGING_BLOCK_TABLE,             \
    .pages = c->cache_tokens / WGF_PAGE_TOKENS, .page_size = WGF_PAGE_TOKENS,                                          \
    .max_pages = wgf_pages_for(pass->max_keys), .with_kv_lengths = 1, .k_dtype = wgf_causal_key_dtype(c),              \
    .v_dtype = c->cache_dtype
#define IN_QKV                                                                                                         \
    { dense ? qkv_width(c) : 0, qkv_width(c) }
#define ROTATION                                                                                                       \
    .with_cos = rotates, .cos_dtype = WGF_F32, .table_rows = rotates ? c->context_length : 0,                          \
    .pairing = rotates && !llama ? WGF_PAIRING_INTERLEAVED : WGF_PAIRING_HALVES
#define ATTEND(...)                                                                                                    \
    WGF_ATTENTION(BATCH_AND_CACHE, .heads = c->heads, .queries = dense, .mask = WGF_MASK_CAUSAL, .q_strides = IN_QKV,  \
                  __VA_ARGS__)
#define LOOK_UP(...) WGF_GATHER(.out_dtype = WGF_F32, .with_live_rows = tokens > 1, __VA_ARGS__)
#define LINEAR(...)                                                                                                    \
    WGF_MATMUL(.dtype = c->dtype, .m = tokens, .transpose_b = 1, .b_format = c->weight_format,                         \
               .with_live_rows = tokens > 1, __VA_ARGS__)
#define FROM_RESIDUAL(...) LINEAR(.k = c->width, .with_gain = fused, .epsilon = c->epsilon, __VA_ARGS__)
#define INTO_RESIDUAL(...) LINEAR(.n = c->width, .out_dtype = WGF_F32, .with_residual = 1, __VA_ARGS__)
#define NORM_FIELDS(count)                                                                                             \
    .dtype = WGF_F32, .out_dtype = c->dtype, .rows = (count), .columns = c->width, .epsilon = c->epsilon,              \
    .with_gain = !wgf_is_nanogpt_v2(c), .with_live_rows = tokens > 1
#define NORMALIZE(count)                                                                                               \
    (wgf_is_gpt2(c) ? WGF_LAYER_NORM(NORM_FIELDS(count), .with_bias = 1) : WGF_RMS_NORM(NORM_FIELDS(count)))

wgf_status wgf_causal_visit(const wgf_causal *model, const wgf_causal_pass *pass, wgf_pass_visitor visitor,
                            wgf_error *error) {
    static const uint32_t gates[] = {[WGF_ACTIVATION_RELU] = WGF_GLU_REGLU,
                                     [WGF_ACTIVATION_GELU] = WGF_GLU_GEGLU_ERF,
                                     [WGF_ACTIVATION_GELU_TANH] = WGF_GLU_GEGLU,
                                     [WGF_ACTIVATION_SILU] = WGF_GLU_SWIGLU,
                                     [WGF_ACTIVATION_RELU_SQUARED] = 0};
    const wgf_decoder_config *c = &model->config;
    uint32_t tokens = pass->max_tokens;
    uint32_t sequences = pass->max_sequences;
    uint32_t results = result_rows(pass);
    bool llama = wgf_is_llama(c);
    bool fused = is_fused(c, pass);
    bool rotates = !c->without_rope;
    bool dense = pass->kind == WGF_PASS_DECODE;
    bool scores = pass->kind == WGF_PASS_SCORE;
    bool is_short = pass->max_keys < c->context_length;
    const char *norm = wgf_is_gpt2(c) ? "layer_norm" : "rms_norm";
    wgf_role roles[ROLES] = {
        [WORDS] = {"gather", "words",
                   LOOK_UP(.dtype = c->dtype, .table_rows = c->vocab_size, .rows = tokens, .columns = c->width,
                           .table_format = wgf_causal_table_format(c))},
        [POSITIONS] = {"gather", "positions",
                       LOOK_UP(.dtype = c->dtype, .table_rows = c->max_positions, .rows = tokens, .columns = c->width)},
        [ADD_POSITIONS] = {"binary", "adding positions",
                           WGF_BINARY(.dtype = WGF_F32, .rows = tokens, .columns = c->width)},
        [NORM] = {norm, "each block's input", NORMALIZE(tokens)},
        [QKV] = {"matmul", "Q, K and V", FROM_RESIDUAL(.n = qkv_width(c), .with_bias = !!c->with_qkv_bias)},
        [QK_NORM] = {"rms_norm", "the heads of Q and K",
                     WGF_RMS_NORM(.dtype = c->dtype, .rows = tokens, .heads = c->heads + c->kv_heads,
                                  .x_strides = {qkv_width(c)}, .out_strides = {qkv_width(c)},
                                  .with_live_rows = tokens > 1, .columns = c->head_dim, .epsilon = c->epsilon)},
        [APPEND] = {"append_kv", "the cache",
                    WGF_APPEND_KV(BATCH_AND_CACHE, ROTATION, .tokens = dense, .new_k_strides = IN_QKV,
                                  .new_v_strides = IN_QKV, .with_q = rotates, .heads = rotates ? c->heads : 0,
                                  .q_strides = IN_QKV, .q_out_strides = IN_QKV)},
        [PROJECT] = {"project_kv", "Q, K and V, and the cache",
                     WGF_PROJECT_KV(BATCH_AND_CACHE, ROTATION, .tokens = dense, .heads = c->heads, .width = c->width,
                                    .weights_format = c->weight_format, .with_bias = !!c->with_qkv_bias,
                                    .with_gain = fused, .epsilon = c->epsilon, .q_out_strides = IN_QKV)},
        [ATTENTION] = {"attention", is_short ? "few keys" : "all keys", ATTEND(.with_window = 0)},
        [WINDOW] = {"attention", is_short ? "a window of few keys" : "a window of keys",
                    ATTEND(.with_window = 1, .window_left = (uint32_t)wgf_min(c->window, c->context_length) - 1)},
        [MIX] = {"matmul", "attention's output",
                 INTO_RESIDUAL(.k = c->heads * c->head_dim, .with_bias = !!c->with_mix_bias)},
        [UP] = {"matmul", "the feed-forward input",
                FROM_RESIDUAL(.n = up_width(c), .with_bias = !!c->with_mlp_bias,
                              .activation = llama ? WGF_ACTIVATION_NONE : c->activation)},
        [GATE] = {"glu", "the gate",
                  WGF_GLU(.dtype = c->dtype, .kind = gates[c->activation], .rows = tokens, .columns = c->inner_width)},
        [DOWN] = {"matmul", "the feed-forward output",
                  INTO_RESIDUAL(.k = c->inner_width, .with_bias = !!c->with_mlp_bias, .with_gate = fused,
                                .activation = fused ? c->activation : WGF_ACTIVATION_NONE,
                                .a_strides = {0, fused ? up_width(c) : 0}, .gate_strides = {0, up_width(c)})},
        [LAST_TOKENS] = {"gather", "each sequence's last token",
                         LOOK_UP(.dtype = WGF_F32, .table_rows = tokens, .rows = results, .columns = c->width)},
        [FINAL_NORM] = {norm, "the head's input", NORMALIZE(results)},
        [HEAD] = {"matmul", "the logits",
                  WGF_MATMUL(.dtype = c->dtype, .out_dtype = WGF_F32, .m = results, .n = c->vocab_size, .k = c->width,
                             .transpose_b = 1, .b_format = wgf_causal_table_format(c), .with_live_rows = tokens > 1)},
        [MAXIMUM] = {"reduce", "each row's maximum",
                     WGF_REDUCE(.dtype = WGF_F32, .rows = results, .columns = c->vocab_size, .mode = WGF_REDUCE_MAX)},
        [SAMPLE] = {"sample", "the next tokens",
                    WGF_SAMPLE(.dtype = WGF_F32, .rows = results, .columns = c->vocab_size, .with_temperatures = 1,
                               .with_top_k = 1, .with_top_p = 1, .with_live_rows = tokens > 1)},
        [TARGETS] = {"gather", "the next tokens' logits",
                     LOOK_UP(.dtype = WGF_F32, .table_rows = results * c->vocab_size, .rows = results, .columns = 1)},
        [SOFTMAX] = {"softmax", "the probabilities",
                     WGF_SOFTMAX(.dtype = WGF_F32, .rows = results, .columns = c->vocab_size)},
    };
    if (!wgf_is_nanogpt_v2(c)) roles[QK_NORM].desc = NULL;
    if (projects_to_cache(model, pass)) {
        roles[QKV].desc = roles[APPEND].desc = NULL;
    } else {
        roles[PROJECT].desc = NULL;
    }
    if (rotates) roles[POSITIONS].desc = roles[ADD_POSITIONS].desc = NULL;
    if (!llama || fused) roles[GATE].desc = NULL;
    if (fused) roles[NORM].desc = NULL;
    if (!c->window) roles[WINDOW].desc = NULL;
    if (dense || scores) roles[LAST_TOKENS].desc = NULL;
    if (scores) roles[SAMPLE].desc = NULL;
    if (!scores) roles[TARGETS].desc = roles[MAXIMUM].desc = roles[SOFTMAX].desc = NULL;

    static const char *const names[] = {
        [WGF_PASS_DECODE] = "decode", [WGF_PASS_MIXED] = "prefill", [WGF_PASS_SCORE] = "score"};
    uint32_t queries = dense ? 1 : (uint32_t)wgf_min(tokens, c->context_length);
    uint32_t keys = dense ? (uint32_t)wgf_min(USUAL_KEYS, pass->max_keys) : queries;
    bool is_usual = !scores && tokens == (dense ? c->max_sequences : c->batch_tokens);
    wgf_pass_roles all = {names[pass->kind], roles, ROLES, NORM, DOWN, c->layers, tokens, queries, keys, is_usual};
    return visitor.visit(&all, visitor.user, error);
}

// ---- The list

#define ADD(which, ...) wgf_list_add(to->pass->list, to->plans[which], WGF_VIEWS(__VA_ARGS__))

// Those of the head have a row for each result, and the others for each token. A single row is always live.
static wgf_view live_rows(const recorder *to, role which) {
    if (to->pass->max_tokens == 1) return (wgf_view){0};
    return input(to, which >= LAST_TOKENS ? WGF_INPUT_RESULT_COUNT : WGF_INPUT_TOKEN_COUNT);
}

static wgf_status add_gather(const recorder *to, role which, wgf_buffer *table, wgf_view ids, wgf_view out) {
    return ADD(which, [WGF_GATHER_TABLE] = wgf_whole(table), [WGF_GATHER_IDS] = ids, [WGF_GATHER_OUT] = out,
               [WGF_GATHER_LIVE_ROWS] = live_rows(to, which));
}

static wgf_status add_norm(const recorder *to, role which, wgf_affine norm, wgf_buffer *in) {
    wgf_view out = wgf_whole(to->pass->normed);
    if (!wgf_is_gpt2(&to->model->config)) {
        return ADD(which, [WGF_RMS_NORM_X] = wgf_whole(in), [WGF_RMS_NORM_GAIN] = wgf_whole(norm.weight),
                   [WGF_RMS_NORM_OUT] = out, [WGF_RMS_NORM_LIVE_ROWS] = live_rows(to, which));
    }
    return ADD(which, [WGF_LAYER_NORM_X] = wgf_whole(in), [WGF_LAYER_NORM_GAIN] = wgf_whole(norm.weight),
               [WGF_LAYER_NORM_BIAS] = wgf_whole(norm.bias), [WGF_LAYER_NORM_OUT] = out,
               [WGF_LAYER_NORM_LIVE_ROWS] = live_rows(to, which));
}

// `extra` is the gain of a fused norm, or DOWN's fused gate.
static wgf_status add_linear(const recorder *to, role which, wgf_affine linear, wgf_buffer *in, wgf_view extra,
                             wgf_buffer *out) {
    wgf_view none = {0};
    return ADD(which, [WGF_MATMUL_A] = wgf_whole(in), [WGF_MATMUL_B] = wgf_whole(linear.weight),
               [WGF_MATMUL_BIAS] = wgf_whole(linear.bias), [WGF_MATMUL_OUT] = wgf_whole(out),
               [WGF_MATMUL_RESIDUAL] = out == to->pass->residual ? wgf_whole(out) : none,
               [WGF_MATMUL_GAIN] = which == DOWN ? none : extra, [WGF_MATMUL_GATE] = which == DOWN ? extra : none,
               [WGF_MATMUL_LIVE_ROWS] = live_rows(to, which));
}

// From the residual stream, through a norm.
static wgf_status add_branch(const recorder *to, role which, wgf_affine norm, wgf_affine linear, wgf_buffer *out) {
    const wgf_causal_pass *pass = to->pass;
    if (!to->plans[NORM]) return add_linear(to, which, linear, pass->residual, wgf_whole(norm.weight), out);
    WGF_TRY(add_norm(to, NORM, norm, pass->residual));
    return add_linear(to, which, linear, pass->normed, (wgf_view){0}, out);
}

// From `wide` to the residual stream, through a Llama's gate.
static wgf_status add_down(const recorder *to, wgf_affine linear) {
    const wgf_decoder_config *config = &to->model->config;
    const wgf_causal_pass *pass = to->pass;
    wgf_view gate = {0};
    if (is_fused(config, pass))
        gate = wgf_view_at(pass->wide, (uint64_t)config->inner_width * wgf_float_bytes(config->dtype));
    if (pass->gated) WGF_TRY(ADD(GATE, [WGF_GLU_X] = wgf_whole(pass->wide), [WGF_GLU_OUT] = wgf_whole(pass->gated)));
    return add_linear(to, DOWN, linear, pass->gated ? pass->gated : pass->wide, gate, pass->residual);
}

static wgf_view sequence_starts(const recorder *to) {
    return to->pass->kind == WGF_PASS_DECODE ? (wgf_view){0} : input(to, WGF_INPUT_STARTS);
}

// project_kv has these slots too.
#define TO_CACHE(layer)                                                                                                \
    [WGF_APPEND_KV_K] = wgf_whole((layer)->keys), [WGF_APPEND_KV_V] = wgf_whole((layer)->values),                      \
    [WGF_APPEND_KV_COS] = wgf_whole(to->model->cos), [WGF_APPEND_KV_SIN] = wgf_whole(to->model->sin),                  \
    [WGF_APPEND_KV_SEQ_STARTS] = sequence_starts(to), [WGF_APPEND_KV_KV_LENGTHS] = input(to, WGF_INPUT_LENGTHS),       \
    [WGF_APPEND_KV_PAGE_TABLE] = input(to, WGF_INPUT_PAGE_TABLE)

// Both of these take the residual stream to the cache, and to Q in `qkv`.
static wgf_status add_projection(const recorder *to, const wgf_causal_layer *layer) {
    const wgf_causal_pass *pass = to->pass;
    wgf_affine norm = layer->modules[WGF_CAUSAL_ATTENTION_NORM], linear = layer->modules[WGF_CAUSAL_QKV];
    if (to->plans[NORM]) WGF_TRY(add_norm(to, NORM, norm, pass->residual));
    return ADD(PROJECT, [WGF_PROJECT_KV_X] = wgf_whole(to->plans[NORM] ? pass->normed : pass->residual),
               [WGF_PROJECT_KV_GAIN] = wgf_whole(to->plans[NORM] ? NULL : norm.weight),
               [WGF_PROJECT_KV_WEIGHTS] = wgf_whole(linear.weight), [WGF_PROJECT_KV_BIAS] = wgf_whole(linear.bias),
               [WGF_PROJECT_KV_Q_OUT] = wgf_whole(pass->qkv), TO_CACHE(layer));
}

// A norm without a gain commutes with the rotation, so that of Q and K can come first.
static wgf_status add_product_and_append(const recorder *to, const wgf_causal_layer *layer) {
    const wgf_decoder_config *config = &to->model->config;
    const wgf_affine *modules = layer->modules;
    WGF_TRY(add_branch(to, QKV, modules[WGF_CAUSAL_ATTENTION_NORM], modules[WGF_CAUSAL_QKV], to->pass->qkv));
    uint64_t head_bytes = (uint64_t)config->head_dim * wgf_float_bytes(config->dtype);
    wgf_view q = wgf_whole(to->pass->qkv);
    if (to->plans[QK_NORM])
        WGF_TRY(ADD(
            QK_NORM, [WGF_RMS_NORM_X] = q, [WGF_RMS_NORM_OUT] = q, [WGF_RMS_NORM_LIVE_ROWS] = live_rows(to, QK_NORM)));
    wgf_view k = wgf_view_at(q.buffer, config->heads * head_bytes);
    wgf_view v = wgf_view_at(q.buffer, k.offset + config->kv_heads * head_bytes);
    wgf_view rotated = to->model->cos ? q : (wgf_view){0};
    return ADD(APPEND, [WGF_APPEND_KV_NEW_K] = k, [WGF_APPEND_KV_NEW_V] = v, [WGF_APPEND_KV_Q] = rotated,
               [WGF_APPEND_KV_Q_OUT] = rotated, TO_CACHE(layer));
}

static wgf_status add_attention(const recorder *to, role which, const wgf_causal_layer *layer) {
    return ADD(
        which, [WGF_ATTENTION_Q] = wgf_whole(to->pass->qkv), [WGF_ATTENTION_K] = wgf_whole(layer->keys),
        [WGF_ATTENTION_V] = wgf_whole(layer->values), [WGF_ATTENTION_OUT] = wgf_whole(to->pass->mixed),
        [WGF_ATTENTION_SEQ_STARTS] = sequence_starts(to), [WGF_ATTENTION_KV_LENGTHS] = input(to, WGF_INPUT_LENGTHS),
        [WGF_ATTENTION_PAGE_TABLE] = input(to, WGF_INPUT_PAGE_TABLE));
}

// A few sequences' attention leaves the memory idle, and the products after it would each wait for their weights. So
// these are read meanwhile, in the order of their use, and then the first sequence's part of the next layer's cache.
static wgf_status add_prefetch(const recorder *to, uint32_t number) {
    const wgf_decoder_config *config = &to->model->config;
    const wgf_causal_pass *pass = to->pass;
    if (pass->kind != WGF_PASS_DECODE || pass->max_sequences > WGF_FEW_SEQUENCES) return WGF_OK;
    const wgf_causal_layer *own = &to->model->layers[number], *next = &to->model->layers[(number + 1) % config->layers];
    wgf_upcoming upcoming[2 * WGF_CAUSAL_MODULES + 2], *item = upcoming;
    for (uint32_t i = WGF_CAUSAL_MIX; i < WGF_CAUSAL_MIX + WGF_CAUSAL_MODULES; i++) {
        wgf_affine module = (i < WGF_CAUSAL_MODULES ? own : next)->modules[i % WGF_CAUSAL_MODULES];
        *item++ = (wgf_upcoming){.data = wgf_whole(module.weight)};
        *item++ = (wgf_upcoming){.data = wgf_whole(module.bias)};
    }
    wgf_view pages = input(to, WGF_INPUT_PAGE_TABLE);
    pages.size = wgf_pages_for(pass->max_keys) * sizeof(int32_t);
    *item++ = (wgf_upcoming){wgf_whole(next->keys), pages, WGF_PAGE_TOKENS * wgf_causal_key_bytes(config)};
    *item++ = (wgf_upcoming){wgf_whole(next->values), pages, WGF_PAGE_TOKENS * wgf_causal_value_bytes(config)};
    return wgf_list_prefetch(pass->list, upcoming, WGF_COUNT(upcoming), config->prefetch_bytes);
}

static wgf_status add_layer(const recorder *to, uint32_t number) {
    const wgf_decoder_config *config = &to->model->config;
    const wgf_causal_pass *pass = to->pass;
    const wgf_causal_layer *layer = &to->model->layers[number];
    const wgf_affine *modules = layer->modules;
    WGF_TRY(to->plans[PROJECT] ? add_projection(to, layer) : add_product_and_append(to, layer));
    WGF_TRY(add_attention(to, config->window && number >= config->full_layers ? WINDOW : ATTENTION, layer));
    WGF_TRY(add_prefetch(to, number));
    WGF_TRY(add_linear(to, MIX, modules[WGF_CAUSAL_MIX], pass->mixed, (wgf_view){0}, pass->residual));
    WGF_TRY(add_branch(to, UP, modules[WGF_CAUSAL_MLP_NORM], modules[WGF_CAUSAL_UP], pass->wide));
    return add_down(to, modules[WGF_CAUSAL_DOWN]);
}

static wgf_status add_embedding(const recorder *to) {
    wgf_view residual = wgf_whole(to->pass->residual);
    wgf_view wide = wgf_whole(to->pass->wide);
    wgf_view ids = to->pass->kind == WGF_PASS_DECODE ? result(to, WGF_RESULT_CHOICE) : input(to, WGF_INPUT_IDS);
    WGF_TRY(add_gather(to, WORDS, to->model->words, ids, residual));
    if (!to->model->positions) return WGF_OK;
    WGF_TRY(add_gather(to, POSITIONS, to->model->positions, input(to, WGF_INPUT_POSITIONS), wide));
    return ADD(ADD_POSITIONS, [WGF_BINARY_A] = residual, [WGF_BINARY_B] = wide, [WGF_BINARY_OUT] = residual);
}

static wgf_status add_logits(const recorder *to) {
    const wgf_causal *model = to->model;
    const wgf_causal_pass *pass = to->pass;
    wgf_buffer *states = pass->residual;
    if (pass->kind == WGF_PASS_MIXED) {
        states = pass->wide;
        WGF_TRY(add_gather(to, LAST_TOKENS, pass->residual, input(to, WGF_INPUT_LAST_TOKENS), wgf_whole(states)));
    }
    WGF_TRY(add_norm(to, FINAL_NORM, model->final_norm, states));
    wgf_affine head = {model->head ? model->head : model->words, NULL};
    return add_linear(to, HEAD, head, pass->normed, (wgf_view){0}, pass->logits);
}

// A token's own probability may underflow, but the top one cannot: so a score is found from that, and their logits.
static wgf_status add_results(const recorder *to) {
    wgf_view logits = wgf_whole(to->pass->logits);
    wgf_view choices = result(to, WGF_RESULT_CHOICE);
    if (to->pass->kind != WGF_PASS_SCORE) {
        return ADD(SAMPLE, [WGF_SAMPLE_LOGITS] = logits, [WGF_SAMPLE_OUT] = choices,
                   [WGF_SAMPLE_TEMPERATURES] = input(to, WGF_INPUT_TEMPERATURES),
                   [WGF_SAMPLE_RANDOMS] = input(to, WGF_INPUT_RANDOMS), [WGF_SAMPLE_TOP_K] = input(to, WGF_INPUT_TOP_K),
                   [WGF_SAMPLE_TOP_P] = input(to, WGF_INPUT_TOP_P), [WGF_SAMPLE_LIVE_ROWS] = live_rows(to, SAMPLE));
    }
    WGF_TRY(add_gather(to, TARGETS, logits.buffer, input(to, WGF_INPUT_TARGETS), choices));
    WGF_TRY(ADD(MAXIMUM, [WGF_REDUCE_X] = logits, [WGF_REDUCE_OUT] = result(to, WGF_RESULT_TOP_LOGIT)));
    WGF_TRY(ADD(SOFTMAX, [WGF_SOFTMAX_X] = logits, [WGF_SOFTMAX_OUT] = logits));
    return ADD(MAXIMUM, [WGF_REDUCE_X] = logits, [WGF_REDUCE_OUT] = result(to, WGF_RESULT_TOP_PROBABILITY));
}

static wgf_status add_model(const recorder *to) {
    WGF_TRY(add_embedding(to));
    for (uint32_t layer = 0; layer < to->model->config.layers; layer++)
        WGF_TRY(add_layer(to, layer));
    WGF_TRY(add_logits(to));
    return add_results(to);
}

// Its dispatches are short, and it runs for every token. A software adapter would only compile for longer.
static bool is_specialized(const wgf_causal *model, const wgf_causal_pass *pass) {
    return pass->kind == WGF_PASS_DECODE && wgf_context_info(model->context)->caps->kind != WGF_ADAPTER_SOFTWARE;
}

wgf_status wgf_causal_record(const wgf_causal *model, wgf_causal_pass *pass, wgf_plan_log *log, wgf_error *error) {
    WGF_TRY(wgf_causal_make_input(model, pass, error));
    recorder to = {.model = model, .pass = pass};
    wgf_planning planning = {model->context, to.plans, log};
    wgf_status status = wgf_causal_visit(model, pass, (wgf_pass_visitor){wgf_plan_roles, &planning}, error);
    if (status == WGF_OK) status = make_buffers(model, pass);
    if (status == WGF_OK) status = wgf_list_create(model->context, &pass->list);
    if (status == WGF_OK && is_specialized(model, pass)) status = wgf_list_specialize(pass->list);
    if (status == WGF_OK) status = add_model(&to);
    status = wgf_relay(model->context, status, error);
    for (int i = 0; i < ROLES; i++)
        wgf_plan_release(to.plans[i]);
    return status;
}

void wgf_causal_release_pass(const wgf_causal *model, wgf_causal_pass *pass) {
    wgf_list_release(pass->list);
    wgf_buffer *buffers[] = {pass->input, pass->residual, pass->normed, pass->qkv,
                             pass->mixed, pass->wide,     pass->gated,  pass->logits};
    for (size_t i = 0; i < WGF_COUNT(buffers); i++)
        wgf_buffer_release(model->context, buffers[i]);
    free(pass->staging);
    *pass = (wgf_causal_pass){.kind = pass->kind,
                              .max_tokens = pass->max_tokens,
                              .max_sequences = pass->max_sequences,
                              .max_keys = pass->max_keys};
}
