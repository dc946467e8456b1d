// append_kv's desc from its tensors. They have the shapes of the public header, except that variable lengths drop the
// batch axis. The cache is an output whose size no input gives, so the case must list it.
#include "lab/appending.h"
#include "lab/cache.h"
#include "lab/op.h"
#include "ops/append_kv/append_kv.h"

enum { NEW_K = WGF_APPEND_KV_NEW_K, NEW_V = WGF_APPEND_KV_NEW_V, K = WGF_APPEND_KV_K, V = WGF_APPEND_KV_V };
enum { Q = WGF_APPEND_KV_Q, COS = WGF_APPEND_KV_COS, STARTS = WGF_APPEND_KV_SEQ_STARTS };

// An input of new_k's shape, but for its heads and channels.
static wgf_status expect_new_tokens(const lab_call *call, uint32_t slot, uint32_t heads, uint32_t channels,
                                    wgf_error *error) {
    lab_shape shape = call->shapes[NEW_K];
    shape.sizes[shape.rank - 2] = heads;
    shape.sizes[shape.rank - 1] = channels;
    return lab_expect(call, slot, shape, error);
}

static wgf_status read_new_tokens(lab_call *call, wgf_append_kv_desc *desc, wgf_error *error) {
    if (call->given[STARTS]) WGF_TRY(lab_count_sequences(call, STARTS, &desc->max_seqs, error));
    wgf_stored k = {.slot = NEW_K}, v = {.slot = NEW_V};
    WGF_TRY(lab_read_stored(call, &k, !desc->max_seqs, error));
    WGF_TRY(lab_read_stored(call, &v, !desc->max_seqs, error));
    if (!v.channels) return lab_wrong_shape(call, NEW_V, "of at least one channel", error);
    if (!desc->max_seqs) desc->batch = k.outer;
    *(desc->max_seqs ? &desc->max_tokens : &desc->tokens) = k.tokens;
    desc->kv_heads = k.heads;
    desc->head_dim = k.channels;
    desc->value_dim = v.channels;
    if (desc->with_q) desc->heads = lab_from_end(&call->shapes[Q], 2);
    call->shapes[WGF_APPEND_KV_Q_OUT] = call->shapes[Q];
    WGF_TRY(expect_new_tokens(call, NEW_V, k.heads, v.channels, error));
    return expect_new_tokens(call, Q, desc->heads, k.channels, error);
}

static wgf_status read_tables(const lab_call *call, wgf_append_kv_desc *desc, wgf_error *error) {
    if (!desc->with_cos) return WGF_OK;
    WGF_TRY(lab_need(call, COS, 2, 2, "[positions, pairs]", error));
    desc->table_rows = lab_from_end(&call->shapes[COS], 2);
    if (!desc->rotary_dim) desc->rotary_dim = 2 * lab_from_end(&call->shapes[COS], 1);
    WGF_TRY(lab_expect(call, COS, LAB_SHAPE(desc->table_rows, desc->rotary_dim / 2), error));
    return lab_expect(call, WGF_APPEND_KV_SIN, call->shapes[COS], error);
}

wgf_status lab_read_appended(const lab_call *call, uint32_t slot, wgf_stored *stored, wgf_error *error) {
    if (!call->given[slot]) {
        return lab_invalid(call, error, "the output %s is missing, and only its shape can size the cache",
                           lab_call_name(call, slot));
    }
    wgf_append_kv_desc *desc = (wgf_append_kv_desc *)call->desc;
    if (call->shapes[K].rank == 5) desc->cache_layout = WGF_CACHE_VECTORIZED;
    *stored = wgf_append_kv_stored(desc, slot);
    return lab_read_stored(call, stored, true, error);
}

static wgf_status read_cache(const lab_call *call, wgf_append_kv_desc *desc, uint32_t slot, wgf_error *error) {
    wgf_stored found = {0};
    WGF_TRY(lab_read_appended(call, slot, &found, error));
    wgf_stored wanted = wgf_append_kv_stored(desc, slot);
    if (found.heads != wanted.heads || found.channels != wanted.channels)
        return lab_wrong_shape(call, slot, "of the new tokens' heads and channels", error);
    if (!desc->paging && found.outer != wanted.outer)
        return lab_wrong_shape(call, slot, "of one row for each sequence, without a page table", error);
    if (slot == V && (found.outer != wanted.outer || found.tokens != wanted.tokens))
        return lab_wrong_shape(call, V, "of k's pages and tokens", error);
    if (desc->paging) desc->pages = found.outer;
    *(desc->paging ? &desc->page_size : &desc->keys) = found.tokens;

    bool chooses = wgf_append_kv_chooses_scales(&found);
    uint64_t unused[WGF_MAX_RANK] = {0}, *strides = slot == K ? desc->k_scales_strides : desc->v_scales_strides;
    WGF_TRY(lab_read_scales(call, &found, chooses ? unused : strides, error));
    *(slot == K ? &desc->k_scaling : &desc->v_scaling) = found.scaling;
    if (!chooses) return WGF_OK;
    lab_shape scales = {0};
    scales.rank = wgf_stored_scales_shape(&found, scales.sizes);
    return lab_expect(call, found.scales_slot, scales, error);
}

// The kernel drops the tokens that have no place, but here the host can see them.
static wgf_status check_places(const lab_call *call, const wgf_append_kv_desc *desc, wgf_error *error) {
    wgf_pages pages = wgf_append_kv_pages(desc);
    for (uint32_t i = 0; !call->source->clamped && i < pages.sequences; i++) {
        WGF_TRY(lab_check_span(call, STARTS, i, desc->max_tokens, error));
        double count = desc->max_seqs ? lab_value(call, STARTS, i + 1) - lab_value(call, STARTS, i) : desc->tokens;
        double room = desc->keys, length = 0;
        if (!desc->paging) WGF_TRY(lab_check_length(call, WGF_APPEND_KV_KV_LENGTHS, i, room, error));
        if (desc->paging) WGF_TRY(lab_check_sequence(call, &pages, i, desc->lengths_before ? count : 0, &room, error));
        length = desc->with_kv_lengths ? lab_value(call, WGF_APPEND_KV_KV_LENGTHS, i) : room;
        double first = desc->lengths_before ? length : length - count;
        if (count <= 0 || (first >= 0 && first + count <= room)) continue;
        return lab_invalid(call, error, "sequence %u has new tokens for positions %.0f to %.0f, but room for %.0f keys",
                           i, first, first + count - 1, room);
    }
    return WGF_OK;
}

wgf_status lab_infer_appending(lab_call *call, wgf_error *error) {
    wgf_append_kv_desc *desc = (wgf_append_kv_desc *)call->desc;
    WGF_TRY(read_tables(call, desc, error));
    wgf_pages pages = wgf_append_kv_pages(desc);
    WGF_TRY(lab_read_pages(call, &pages, error));
    desc->paging = pages.paging;
    desc->max_pages = pages.max_pages;
    if (!desc->paging) WGF_TRY(lab_need(call, WGF_APPEND_KV_KV_LENGTHS, 1, 1, "[sequences]", error));
    WGF_TRY(read_cache(call, desc, K, error));
    WGF_TRY(read_cache(call, desc, V, error));
    WGF_TRY(check_places(call, desc, error));
    if (!desc->max_seqs) desc->batch = wgf_batch_field(desc->batch);
    return WGF_OK;
}

wgf_status lab_append_kv_infer(lab_call *call, wgf_error *error) {
    WGF_TRY(read_new_tokens(call, (wgf_append_kv_desc *)call->desc, error));
    return lab_infer_appending(call, error);
}

double lab_appended_bytes(const lab_inputs *inputs) {
    const wgf_append_kv_desc *desc = inputs->desc;
    wgf_stored k = wgf_append_kv_stored(desc, K);
    double room = fmax((double)k.outer * k.tokens, 1);
    double tokens = desc->max_seqs ? desc->max_tokens : (double)desc->batch * desc->tokens;
    return (lab_bytes(inputs, K) + lab_bytes(inputs, V)) * tokens / room;
}

static lab_work count(const lab_inputs *inputs) {
    double tokens = lab_bytes(inputs, NEW_K) + lab_bytes(inputs, NEW_V) + 2 * lab_bytes(inputs, Q);
    return (lab_work){.bytes = tokens + lab_appended_bytes(inputs)};
}

const lab_op lab_append_kv_op = {&wgf_append_kv_op, lab_append_kv_infer, count, lab_append_kv_reference, 0};
