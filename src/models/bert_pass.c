// BERT's forward pass. Texts lie end to end with no padding, and the count of tokens is read on the GPU, so one list
// serves every batch up to its capacity. Unless the pass is brief, rows that are not used cost no arithmetic.
#include "models/bert.h"

#include "base/array.h"
#include "base/sizes.h"

#include <stdlib.h>
#include <string.h>
#include <wgflash/ops/attention.h>
#include <wgflash/ops/gather.h>
#include <wgflash/ops/layer_norm.h>

typedef enum step { WORDS, POSITIONS, NORM, QKV, ATTENTION, MIX, UP, DOWN, POOL, STEPS } step;

enum { USUAL_LENGTH = 64 }; // of a text, in tokens

// Where each i32 tensor starts in the input buffer, in elements. The count of tokens is at 0.
typedef struct input_layout {
    uint64_t starts, ids, positions, end;
} input_layout;

typedef struct recorder {
    const wgf_bert *model;
    const wgf_bert_pass *pass;
    wgf_plan *plans[STEPS];
} recorder;

static input_layout layout_of(const wgf_bert_pass *pass) {
    enum { ALIGNMENT = 4 }; // 16 bytes, for the kernels' widest loads
    input_layout at = {.starts = ALIGNMENT};
    at.ids = at.starts + wgf_round_up(pass->max_texts + 1, ALIGNMENT);
    at.positions = at.ids + wgf_round_up(pass->max_tokens, ALIGNMENT);
    at.end = at.positions + pass->max_tokens;
    return at;
}

static wgf_view input_at(const wgf_bert_pass *pass, uint64_t element) {
    return wgf_view_at(pass->input, element * sizeof(int32_t));
}

static wgf_view live_rows(const wgf_bert_pass *pass) {
    return pass->is_brief ? (wgf_view){0} : input_at(pass, 0);
}

uint64_t wgf_bert_widest_row(const wgf_encoder_config *config) {
    return wgf_max(3 * config->width, config->inner_width);
}

uint64_t wgf_bert_all_rows(const wgf_encoder_config *config) {
    return 3 * config->width + wgf_bert_widest_row(config);
}

// A buffer for each activation, since a dispatch is fastest when it only reads the buffers that it does not write.
static wgf_status make_buffers(const wgf_bert *model, wgf_bert_pass *pass) {
    const wgf_encoder_config *config = &model->config;
    uint64_t column = (uint64_t)pass->max_tokens * wgf_float_bytes(config->dtype);
    WGF_TRY(wgf_buffer_create(model->context, layout_of(pass).end * sizeof(int32_t), &pass->input));
    WGF_TRY(wgf_buffer_create(model->context, column * config->width, &pass->hidden));
    WGF_TRY(wgf_buffer_create(model->context, column * config->width, &pass->middle));
    WGF_TRY(wgf_buffer_create(model->context, column * config->width, &pass->branch));
    WGF_TRY(wgf_buffer_create(model->context, column * wgf_bert_widest_row(config), &pass->wide));
    return wgf_buffer_create(model->context, sizeof(float) * pass->max_texts * config->width, &pass->output);
}

wgf_status wgf_bert_visit(const wgf_bert *model, const wgf_bert_pass *pass, bool is_usual, wgf_pass_visitor visitor,
                          wgf_error *error) {
    const wgf_encoder_config *config = &model->config;
    uint32_t dtype = config->dtype;
    uint32_t width = config->width;
    uint32_t tokens = pass->max_tokens;
    uint32_t texts = pass->max_texts;
    bool counts = !pass->is_brief;
#define TABLE(entries)                                                                                                 \
    WGF_GATHER(.dtype = dtype, .table_rows = (entries), .rows = tokens, .columns = width, .with_live_rows = counts)
#define LINEAR(...)                                                                                                    \
    WGF_MATMUL(.dtype = dtype, .m = tokens, .transpose_b = 1, .with_bias = 1, .with_live_rows = counts, __VA_ARGS__)
    const wgf_role steps[STEPS] = {
        [WORDS] = {"gather", "words", TABLE(config->vocab_size)},
        [POSITIONS] = {"gather", "positions", TABLE(config->max_positions)},
        [NORM] = {"layer_norm", "each residual sum",
                  WGF_LAYER_NORM(.dtype = dtype, .rows = tokens, .columns = width, .epsilon = config->epsilon,
                                 .with_gain = 1, .with_bias = 1, .with_residual = 1, .with_live_rows = counts)},
        [QKV] = {"matmul", "Q, K and V", LINEAR(.n = 3 * width, .k = width)},
        [ATTENTION] = {"attention", "packed texts",
                       WGF_ATTENTION(.dtype = dtype, .heads = config->heads, .head_dim = width / config->heads,
                                     .max_seqs = texts, .max_tokens = tokens, .layout = WGF_LAYOUT_PACKED_QKV)},
        [MIX] = {"matmul", "attention's output", LINEAR(.n = width, .k = width)},
        [UP] = {"matmul", "the feed-forward input",
                LINEAR(.n = config->inner_width, .k = width, .activation = config->activation)},
        [DOWN] = {"matmul", "the feed-forward output", LINEAR(.n = width, .k = config->inner_width)},
        [POOL] = {"pool", "the embeddings",
                  WGF_POOL(.dtype = dtype, .out_dtype = WGF_F32, .max_seqs = texts, .max_tokens = tokens,
                           .columns = width, .mode = config->pooling, .normalize = config->normalize)},
    };
#undef TABLE
#undef LINEAR
    uint32_t length = (uint32_t)wgf_min(USUAL_LENGTH, config->max_positions);
    wgf_pass_roles all = {"batch", steps, STEPS, NORM, DOWN, config->layers, tokens, length, length, is_usual};
    return visitor.visit(&all, visitor.user, error);
}

static wgf_status add_gather(const recorder *to, step which, wgf_buffer *table, uint64_t ids, wgf_buffer *out) {
    return wgf_list_add(to->pass->list, to->plans[which],
                        WGF_VIEWS([WGF_GATHER_TABLE] = wgf_whole(table), [WGF_GATHER_IDS] = input_at(to->pass, ids),
                                  [WGF_GATHER_OUT] = wgf_whole(out), [WGF_GATHER_LIVE_ROWS] = live_rows(to->pass)));
}

static wgf_status add_linear(const recorder *to, step which, wgf_affine linear, wgf_buffer *in, wgf_buffer *out) {
    return wgf_list_add(to->pass->list, to->plans[which],
                        WGF_VIEWS([WGF_MATMUL_A] = wgf_whole(in), [WGF_MATMUL_B] = wgf_whole(linear.weight),
                                  [WGF_MATMUL_BIAS] = wgf_whole(linear.bias), [WGF_MATMUL_OUT] = wgf_whole(out),
                                  [WGF_MATMUL_LIVE_ROWS] = live_rows(to->pass)));
}

// out = norm(branch + residual)
static wgf_status add_norm(const recorder *to, wgf_affine norm, wgf_buffer *residual, wgf_buffer *out) {
    return wgf_list_add(
        to->pass->list, to->plans[NORM],
        WGF_VIEWS([WGF_LAYER_NORM_X] = wgf_whole(to->pass->branch), [WGF_LAYER_NORM_RESIDUAL] = wgf_whole(residual),
                  [WGF_LAYER_NORM_GAIN] = wgf_whole(norm.weight), [WGF_LAYER_NORM_BIAS] = wgf_whole(norm.bias),
                  [WGF_LAYER_NORM_OUT] = wgf_whole(out), [WGF_LAYER_NORM_LIVE_ROWS] = live_rows(to->pass)));
}

// From `hidden` to `hidden`.
static wgf_status add_layer(const recorder *to, const wgf_affine *layer) {
    const wgf_bert_pass *pass = to->pass;
    WGF_TRY(add_linear(to, QKV, layer[WGF_BERT_QKV], pass->hidden, pass->wide));
    WGF_TRY(
        wgf_list_add(pass->list, to->plans[ATTENTION],
                     WGF_VIEWS([WGF_ATTENTION_Q] = wgf_whole(pass->wide), [WGF_ATTENTION_OUT] = wgf_whole(pass->middle),
                               [WGF_ATTENTION_SEQ_STARTS] = input_at(pass, layout_of(pass).starts))));
    WGF_TRY(add_linear(to, MIX, layer[WGF_BERT_MIX], pass->middle, pass->branch));
    WGF_TRY(add_norm(to, layer[WGF_BERT_MIX_NORM], pass->hidden, pass->middle));
    WGF_TRY(add_linear(to, UP, layer[WGF_BERT_UP], pass->middle, pass->wide));
    WGF_TRY(add_linear(to, DOWN, layer[WGF_BERT_DOWN], pass->wide, pass->branch));
    return add_norm(to, layer[WGF_BERT_DOWN_NORM], pass->middle, pass->hidden);
}

static wgf_status add_model(const recorder *to) {
    const wgf_bert *model = to->model;
    const wgf_bert_pass *pass = to->pass;
    input_layout at = layout_of(pass);
    WGF_TRY(add_gather(to, WORDS, model->words, at.ids, pass->branch));
    WGF_TRY(add_gather(to, POSITIONS, model->positions, at.positions, pass->middle));
    WGF_TRY(add_norm(to, model->embedding_norm, pass->middle, pass->hidden));
    for (uint32_t layer = 0; layer < model->config.layers; layer++)
        WGF_TRY(add_layer(to, model->layers[layer]));
    return wgf_list_add(
        pass->list, to->plans[POOL],
        WGF_VIEWS([WGF_POOL_X] = wgf_whole(pass->hidden), [WGF_POOL_SEQ_STARTS] = input_at(pass, at.starts),
                  [WGF_POOL_OUT] = wgf_whole(pass->output)));
}

wgf_status wgf_bert_record(const wgf_bert *model, wgf_bert_pass *pass, wgf_plan_log *log, wgf_error *error) {
    pass->staging = wgf_allocate(layout_of(pass).end, sizeof *pass->staging);
    if (!pass->staging) return wgf_fail_memory(error);
    recorder to = {.model = model, .pass = pass};
    wgf_planning planning = {model->context, to.plans, log};
    wgf_status status = wgf_bert_visit(model, pass, false, (wgf_pass_visitor){wgf_plan_roles, &planning}, error);
    if (status == WGF_OK) status = make_buffers(model, pass);
    if (status == WGF_OK) status = wgf_list_create(model->context, &pass->list);
    if (status == WGF_OK && pass->is_brief) status = wgf_list_specialize(pass->list);
    if (status == WGF_OK) status = add_model(&to);
    status = wgf_relay(model->context, status, error);
    for (int i = 0; i < STEPS; i++)
        wgf_plan_release(to.plans[i]);
    return status;
}

wgf_status wgf_bert_submit(const wgf_bert *model, wgf_bert_pass *pass, const int32_t *ids, const uint32_t *starts,
                           uint32_t count, wgf_error *error) {
    input_layout at = layout_of(pass);
    uint32_t tokens = starts[count] - starts[0];
    pass->staging[0] = (int32_t)tokens;
    for (uint32_t text = 0; text <= pass->max_texts; text++)
        pass->staging[at.starts + text] = (int32_t)(starts[wgf_min(text, count)] - starts[0]);
    if (tokens > 0) memcpy(pass->staging + at.ids, ids + starts[0], tokens * sizeof *ids);
    int32_t *position = pass->staging + at.positions;
    for (uint32_t text = 0; text < count; text++) {
        int32_t length = (int32_t)(starts[text + 1] - starts[text]);
        for (int32_t i = 0; i < length; i++)
            *position++ = i;
    }
    uint64_t bytes = (at.positions + tokens) * sizeof *pass->staging; // a second write costs more than the unused ids
    wgf_status status = wgf_write(model->context, input_at(pass, 0), pass->staging, bytes);
    if (status == WGF_OK) status = wgf_list_submit(pass->list);
    return wgf_relay(model->context, status, error);
}

void wgf_bert_release_pass(const wgf_bert *model, wgf_bert_pass *pass) {
    wgf_list_release(pass->list);
    wgf_buffer *buffers[] = {pass->input, pass->output, pass->hidden, pass->middle, pass->branch, pass->wide};
    for (size_t i = 0; i < WGF_COUNT(buffers); i++)
        wgf_buffer_release(model->context, buffers[i]);
    free(pass->staging);
    *pass = (wgf_bert_pass){.max_tokens = pass->max_tokens, .max_texts = pass->max_texts, .is_brief = pass->is_brief};
}
