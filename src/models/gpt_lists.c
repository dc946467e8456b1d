// A training step as one list: embeddings, branches, the head and its loss, the way back, and the update. Each gradient
// is first written and only then added to, so nothing needs zeroing between steps.
#include "models/gpt_recorder.h"

#include "base/sizes.h"

#include <wgflash/ops/binary.h>
#include <wgflash/ops/cast.h>
#include <wgflash/ops/cross_entropy.h>
#include <wgflash/ops/gather.h>
#include <wgflash/ops/gather_backward.h>
#include <wgflash/ops/reduce.h>

// Steps without an overflow, after which the loss scale is doubled.
enum { GROWTH_INTERVAL = 200 };

void wgf_gpt_add(wgf_gpt_recorder *to, const char *op, const char *role, const wgf_desc *desc, const wgf_view *views,
                 size_t view_count) {
    if (to->status != WGF_OK) return;
    wgf_plan *plan = NULL;
    to->status = wgf_plan_create(to->model->context, desc, &plan);
    if (to->status != WGF_OK) return;
    wgf_plan_log_once(to->log, &(wgf_role){op, role, desc}, to->model->tokens, plan);
    to->status = wgf_list_add(to->list, plan, views, view_count);
    wgf_plan_release(plan);
}

// ---- Embeddings

static void add_embedding_dropout(wgf_gpt_recorder *to, wgf_buffer *in_place) {
    const wgf_trainer_config *c = to->config;
    if (to->trains && wgf_gpt_is_gpt2(c) && c->dropout > 0)
        wgf_gpt_add_dropout(to, 2 * c->layers, WGF_F32, in_place, WGF_F32, in_place, NULL);
}

static void add_embeddings(wgf_gpt_recorder *to) {
    const wgf_trainer_config *c = to->config;
    const wgf_gpt *model = to->model;
    wgf_view stream = wgf_whole(model->branches->stream);
    wgf_gpt_add(to, "gather", "words",
                WGF_GATHER(.dtype = WGF_F32, .table_rows = c->vocab_size, .rows = model->tokens, .columns = c->width),
                WGF_VIEWS([WGF_GATHER_TABLE] = wgf_facet_of(model->words, WGF_WEIGHTS),
                          [WGF_GATHER_IDS] = wgf_whole(model->ids), [WGF_GATHER_OUT] = stream));
    if (model->positions) {
        wgf_gpt_add(to, "binary", "adding positions",
                    WGF_BINARY(.dtype = WGF_F32, .batch = c->batch, .rows = c->context_length, .columns = c->width,
                               .b_strides = {WGF_BROADCAST}),
                    WGF_VIEWS([WGF_BINARY_A] = stream, [WGF_BINARY_B] = wgf_facet_of(model->positions, WGF_WEIGHTS),
                              [WGF_BINARY_OUT] = stream));
    }
    add_embedding_dropout(to, stream.buffer);
}

static void add_embeddings_backward(wgf_gpt_recorder *to) {
    const wgf_trainer_config *c = to->config;
    const wgf_gpt *model = to->model;
    wgf_view d_stream = wgf_whole(model->d_stream);
    add_embedding_dropout(to, d_stream.buffer);
    wgf_gpt_add(to, "gather_backward", "the words' gradient",
                WGF_GATHER_BACKWARD(.dtype = WGF_F32, .table_rows = c->vocab_size, .rows = model->tokens,
                                    .columns = c->width, .accumulate = 1),
                WGF_VIEWS([WGF_GATHER_BACKWARD_D_OUT] = d_stream, [WGF_GATHER_BACKWARD_IDS] = wgf_whole(model->ids),
                          [WGF_GATHER_BACKWARD_D_TABLE] = wgf_facet_of(model->words, WGF_GRADIENTS)));
    if (!model->positions) return;
    wgf_gpt_add(to, "reduce", "the positions' gradient",
                WGF_REDUCE(.dtype = WGF_F32, .rows = c->batch, .columns = c->context_length * c->width,
                           .along = WGF_ALONG_ROWS),
                WGF_VIEWS([WGF_REDUCE_X] = d_stream, [WGF_REDUCE_OUT] = wgf_facet_of(model->positions, WGF_GRADIENTS)));
}

// ---- The head

// cross_entropy averages over the labels of one chunk, so each chunk's gradient is weighed by its share of them all.
static void add_chunk_scales(wgf_gpt_recorder *to) {
    const wgf_gpt *model = to->model;
    wgf_gpt_add(to, "binary", "each chunk's loss scale",
                WGF_BINARY(.dtype = WGF_F32, .kind = WGF_BINARY_MUL, .rows = model->chunk_count, .columns = 1,
                           .b_strides = {0, 0, WGF_BROADCAST}),
                WGF_VIEWS([WGF_BINARY_A] = wgf_whole(model->shares), [WGF_BINARY_B] = wgf_whole(model->report),
                          [WGF_BINARY_OUT] = wgf_whole(model->scales)));
}

// From a chunk of the head's `normed` to its loss; and in training, straight back to that chunk of d_narrow.
static void add_chunk(wgf_gpt_recorder *to, uint64_t chunk) {
    const wgf_trainer_config *c = to->config;
    const wgf_gpt *model = to->model;
    uint64_t first = chunk * model->chunk_tokens;
    uint32_t rows = (uint32_t)wgf_min(model->chunk_tokens, model->tokens - first);
    uint32_t vocab = model->padded_vocab;
    wgf_view none = {0};
    wgf_view states = wgf_gpt_element(to, wgf_gpt_head(model)->normed, first * c->width);
    wgf_view words = wgf_gpt_matrix(to, model->words);
    wgf_view logits = wgf_whole(model->logits); // and then their gradient
    wgf_gpt_add(to, "matmul", "the logits",
                WGF_MATMUL(.dtype = c->dtype, .m = rows, .n = vocab, .k = c->width, .transpose_b = 1),
                WGF_VIEWS([WGF_MATMUL_A] = states, [WGF_MATMUL_B] = words, [WGF_MATMUL_OUT] = logits));
    wgf_gpt_add(to, "cross_entropy", "the loss",
                WGF_CROSS_ENTROPY(.dtype = c->dtype, .rows = rows, .columns = vocab, .classes = c->vocab_size,
                                  .smoothing = to->trains ? c->label_smoothing : 0, .with_d_logits = to->trains,
                                  .with_loss_scale = to->trains),
                WGF_VIEWS([WGF_CROSS_ENTROPY_LOGITS] = logits,
                          [WGF_CROSS_ENTROPY_LABELS] = wgf_view_at(model->labels, 4 * first),
                          [WGF_CROSS_ENTROPY_LOSS] = wgf_view_at(model->report, sizeof(wgf_gpt_report) + 4 * chunk),
                          [WGF_CROSS_ENTROPY_D_LOGITS] = to->trains ? logits : none,
                          [WGF_CROSS_ENTROPY_LOSS_SCALE] = to->trains ? wgf_view_at(model->scales, 4 * chunk) : none));
    if (!to->trains) return;
    wgf_view d_words = wgf_facet_of(model->words, WGF_GRADIENTS);
    wgf_gpt_add(to, "matmul", "the gradient of the matrix for the logits",
                WGF_MATMUL(.dtype = c->dtype, .out_dtype = WGF_F32, .m = vocab, .n = c->width, .k = rows,
                           .transpose_a = 1, .with_residual = chunk > 0),
                WGF_VIEWS([WGF_MATMUL_A] = logits, [WGF_MATMUL_B] = states, [WGF_MATMUL_OUT] = d_words,
                          [WGF_MATMUL_RESIDUAL] = chunk > 0 ? d_words : none));
    wgf_gpt_add(to, "matmul", "the gradient of what gave the logits",
                WGF_MATMUL(.dtype = c->dtype, .m = rows, .n = c->width, .k = vocab),
                WGF_VIEWS([WGF_MATMUL_A] = logits, [WGF_MATMUL_B] = words,
                          [WGF_MATMUL_OUT] = wgf_gpt_element(to, model->d_narrow, first * c->width)));
}

// ---- The update

static void add_adamw(wgf_gpt_recorder *to, const wgf_bank *bank) {
    const wgf_trainer_config *c = to->config;
    wgf_view weights = wgf_whole(bank->facets[WGF_WEIGHTS]);
    wgf_view m = wgf_whole(bank->facets[WGF_M]);
    wgf_view v = wgf_whole(bank->facets[WGF_V]);
    wgf_gpt_add(to, "adamw", "the update",
                WGF_ADAMW(.dtype = WGF_F32, .copy_dtype = bank->facets[WGF_HALVES] ? WGF_F16 : 0,
                          .count = (uint32_t)bank->count, .beta1 = c->beta1, .beta2 = c->beta2, .epsilon = c->epsilon,
                          .weight_decay = bank->of_matrices && c->weight_decay > 0 ? c->weight_decay : 0),
                WGF_VIEWS([WGF_ADAMW_GRADIENTS] = wgf_whole(bank->facets[WGF_GRADIENTS]), [WGF_ADAMW_WEIGHTS] = weights,
                          [WGF_ADAMW_M] = m, [WGF_ADAMW_V] = v, [WGF_ADAMW_STATE] = wgf_whole(to->model->report),
                          [WGF_ADAMW_LEARNING_RATE] = wgf_whole(to->model->learning_rate),
                          [WGF_ADAMW_NEW_WEIGHTS] = weights, [WGF_ADAMW_NEW_M] = m, [WGF_ADAMW_NEW_V] = v,
                          [WGF_ADAMW_COPY] = wgf_whole(bank->facets[WGF_HALVES])));
}

static void add_update(wgf_gpt_recorder *to) {
    const wgf_gpt *model = to->model;
    for (uint32_t i = 0; i < model->bank_count; i++) {
        wgf_view squares = wgf_view_at(model->squares, sizeof(float) * WGF_ADAMW_SQUARES_WORDS * i);
        wgf_gpt_add(to, "adamw_measure", "the gradients' norm",
                    WGF_ADAMW_MEASURE(.dtype = WGF_F32, .count = (uint32_t)model->banks[i].count),
                    WGF_VIEWS([WGF_ADAMW_MEASURE_GRADIENTS] = wgf_whole(model->banks[i].facets[WGF_GRADIENTS]),
                              [WGF_ADAMW_MEASURE_SQUARES] = squares));
    }
    wgf_view state = wgf_whole(model->report);
    wgf_gpt_add(to, "adamw_decide", "clipping and loss scaling",
                WGF_ADAMW_DECIDE(.tensors = model->bank_count, .max_norm = to->config->clip,
                                 .growth_interval = to->config->dtype == WGF_F16 ? GROWTH_INTERVAL : 0),
                WGF_VIEWS([WGF_ADAMW_DECIDE_SQUARES] = wgf_whole(model->squares), [WGF_ADAMW_DECIDE_STATE] = state,
                          [WGF_ADAMW_DECIDE_NEW_STATE] = state));
    for (uint32_t i = 0; i < model->bank_count; i++)
        add_adamw(to, &model->banks[i]);
}

// ---- Lists

static void add_pass(wgf_gpt_recorder *to) {
    const wgf_gpt *model = to->model;
    uint32_t branches = 2 * to->config->layers;
    add_embeddings(to);
    for (uint32_t i = 0; i < branches; i++)
        wgf_gpt_add_branch(to, i);
    wgf_gpt_add_norm(to, wgf_gpt_head(model));
    if (to->trains) add_chunk_scales(to);
    for (uint32_t i = 0; i < model->chunk_count; i++)
        add_chunk(to, i);
    if (!to->trains) return;
    wgf_gpt_add_norm_backward(to, wgf_gpt_head(model));
    for (uint32_t i = branches; i-- > 0;)
        wgf_gpt_add_branch_backward(to, i);
    add_embeddings_backward(to);
    add_update(to);
}

// On the device, which must round as it does in an update: a resumed run would otherwise read other bits.
static void add_halving(wgf_gpt_recorder *to) {
    for (const wgf_bank *bank = to->model->banks; bank < to->model->banks + to->model->bank_count; bank++) {
        if (!bank->facets[WGF_HALVES]) continue;
        wgf_gpt_add(to, "cast", "the f16 copies",
                    WGF_CAST(.dtype = WGF_F32, .out_dtype = WGF_F16, .rows = 1, .columns = (uint32_t)bank->count),
                    WGF_VIEWS([WGF_CAST_X] = wgf_whole(bank->facets[WGF_WEIGHTS]), [WGF_CAST_OUT] = wgf_whole(
                                                                                       bank->facets[WGF_HALVES])));
    }
}

wgf_status wgf_gpt_record(const wgf_gpt *model, wgf_gpt_list which, wgf_list **list, wgf_plan_log *log,
                          wgf_error *error) {
    WGF_TRY(wgf_relay(model->context, wgf_list_create(model->context, list), error));
    wgf_gpt_recorder to = {model, &model->config, *list, which == WGF_GPT_STEP, log, WGF_OK};
    (which == WGF_GPT_HALVING ? add_halving : add_pass)(&to);
    return wgf_relay(model->context, to.status, error);
}
