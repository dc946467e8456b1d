#include "lab/blocks.h"
#include "lab/cache.h"

wgf_status lab_read_pages(const lab_call *call, wgf_pages *pages, wgf_error *error) {
    uint32_t table = pages->slot + WGF_PAGE_TABLE, starts = pages->slot + WGF_PAGE_STARTS;
    WGF_TRY(lab_expect(call, pages->slot + WGF_KV_LENGTHS, LAB_SHAPE(pages->sequences), error));
    WGF_TRY(lab_expect(call, pages->slot + WGF_LAST_PAGE_LENGTHS, LAB_SHAPE(pages->sequences), error));
    WGF_TRY(lab_expect(call, starts, LAB_SHAPE(pages->sequences + 1), error));
    if (!call->given[table]) return pages->paging ? lab_wrong_shape(call, table, "given for paging", error) : WGF_OK;
    pages->paging = call->given[starts] ? WGF_PAGING_INDEX_LIST : WGF_PAGING_BLOCK_TABLE;
    pages->max_pages = lab_from_end(&call->shapes[table], 1);
    if (call->given[starts]) return lab_need(call, table, 1, 1, "[entries], beside page_starts", error);
    WGF_TRY(lab_expect(call, table, LAB_SHAPE(pages->sequences, pages->max_pages), error));
    return lab_need(call, pages->slot + WGF_KV_LENGTHS, 1, 1, "[sequences], beside a block table", error);
}

static wgf_status read_vectorized(const lab_call *call, wgf_stored *s, wgf_error *error) {
    const char *form = s->is_value ? "[pages, heads, page_size / x, channels, x], with x elements in 16 bytes"
                                   : "[pages, heads, channels / x, page_size, x], with x elements in 16 bytes";
    WGF_TRY(lab_need(call, s->slot, 5, 5, form, error));
    const uint64_t *sizes = call->shapes[s->slot].sizes;
    if (sizes[4] != wgf_vector_elements(s->dtype) || sizes[2] * sizes[4] > WGF_MAX_SIZE)
        return lab_wrong_shape(call, s->slot, form, error);
    s->layout = WGF_CACHE_VECTORIZED;
    s->outer = (uint32_t)sizes[0];
    s->heads = (uint32_t)sizes[1];
    s->tokens = (uint32_t)(s->is_value ? sizes[2] * sizes[4] : sizes[3]);
    s->channels = (uint32_t)(s->is_value ? sizes[3] : sizes[2] * sizes[4]);
    return WGF_OK;
}

wgf_status lab_read_stored(const lab_call *call, wgf_stored *stored, bool has_outer, wgf_error *error) {
    static const char *const forms[2][2] = {{"[tokens, heads, channels]", "[heads, tokens, channels]"},
                                            {"[batch, tokens, heads, channels]", "[batch, heads, tokens, channels]"}};
    const lab_shape *shape = &call->shapes[stored->slot];
    if (call->given[stored->slot]) stored->dtype = call->given[stored->slot]->dtype;
    if (stored->layout == WGF_CACHE_VECTORIZED) return read_vectorized(call, stored, error);
    bool heads_first = stored->layout == WGF_CACHE_HEADS_FIRST;
    WGF_TRY(lab_need(call, stored->slot, 3 + has_outer, 3 + has_outer, forms[has_outer][heads_first], error));
    stored->outer = lab_from_end(shape, 4);
    stored->tokens = lab_from_end(shape, heads_first ? 2 : 3);
    stored->heads = lab_from_end(shape, heads_first ? 3 : 2);
    stored->channels = lab_from_end(shape, 1);
    return stored->format ? lab_count_block_values(call, stored->slot, stored->format, &stored->channels, error)
                          : WGF_OK;
}

wgf_status lab_read_scales(const lab_call *call, wgf_stored *stored, uint64_t *strides, wgf_error *error) {
    const lab_tensor *given = call->given[stored->scales_slot];
    if (!given) return WGF_OK;
    if (!stored->scaling) {
        bool is_lone = given->shape.rank <= 1 && lab_shape_elements(&given->shape) == 1;
        stored->scaling = given->dtype == WGF_E8M0 ? WGF_SCALES_MX
                          : is_lone                ? WGF_SCALES_PER_TENSOR
                          : given->shape.rank == 3 ? WGF_SCALES_PER_BLOCK
                                                   : WGF_SCALES_PER_HEAD;
    }
    lab_shape shape = {0};
    shape.rank = wgf_stored_scales_shape(stored, shape.sizes);
    return lab_expect_or_broadcast(call, stored->scales_slot, shape, strides, error);
}

// ---- What the host can see

static wgf_status check_range(const lab_call *call, uint32_t slot, uint64_t index, const char *what, uint32_t sequence,
                              double least, double most, wgf_error *error) {
    double value = lab_value(call, slot, index);
    if (value >= least && value <= most) return WGF_OK;
    return lab_invalid(call, error, "%s gives sequence %u the %s %.0f, but it must be from %.0f to %.0f",
                       lab_call_name(call, slot), sequence, what, value, least, most);
}

wgf_status lab_check_span(const lab_call *call, uint32_t slot, uint32_t sequence, double room, wgf_error *error) {
    if (!call->given[slot] || call->source->clamped) return WGF_OK;
    WGF_TRY(check_range(call, slot, sequence, "start", sequence, 0, room, error));
    return check_range(call, slot, sequence + 1, "end", sequence, lab_value(call, slot, sequence), room, error);
}

wgf_status lab_check_length(const lab_call *call, uint32_t slot, uint32_t sequence, double room, wgf_error *error) {
    if (!call->given[slot] || call->source->clamped) return WGF_OK;
    return check_range(call, slot, sequence, "length", sequence, 0, room, error);
}

wgf_status lab_check_sequence(const lab_call *call, const wgf_pages *p, uint32_t sequence, double more, double *room,
                              wgf_error *error) {
    uint32_t lengths = p->slot + WGF_KV_LENGTHS, starts = p->slot + WGF_PAGE_STARTS;
    uint32_t last = p->slot + WGF_LAST_PAGE_LENGTHS;
    double first = (double)sequence * p->max_pages, count = p->max_pages;
    if (p->paging == WGF_PAGING_INDEX_LIST) {
        WGF_TRY(lab_check_span(call, starts, sequence, p->max_pages, error));
        first = lab_value(call, starts, sequence);
        count = lab_value(call, starts, sequence + 1) - first;
    }
    WGF_TRY(lab_check_length(call, last, sequence, p->page_size, error));
    WGF_TRY(lab_check_length(call, lengths, sequence, count * p->page_size, error));
    *room = count * p->page_size;
    if (call->given[last] && count > 0) *room -= p->page_size - lab_value(call, last, sequence);
    if (call->given[lengths]) count = fmin(ceil((lab_value(call, lengths, sequence) + more) / p->page_size), count);
    for (uint64_t entry = (uint64_t)first; entry < (uint64_t)(first + count); entry++)
        WGF_TRY(check_range(call, p->slot + WGF_PAGE_TABLE, entry, "page", sequence, 0, p->pages - 1.0, error));
    return WGF_OK;
}

wgf_status lab_check_pages(const lab_call *call, const wgf_pages *pages, double more, wgf_error *error) {
    if (!pages->paging || !pages->page_size || !pages->pages || call->source->clamped) return WGF_OK;
    double room = 0;
    for (uint32_t sequence = 0; sequence < pages->sequences; sequence++)
        WGF_TRY(lab_check_sequence(call, pages, sequence, more, &room, error));
    return WGF_OK;
}
