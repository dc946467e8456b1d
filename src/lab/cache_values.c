#include "lab/blocks.h"
#include "lab/cache.h"

#include <string.h>

uint64_t lab_length(const lab_inputs *inputs, uint32_t slot, uint64_t sequence, uint64_t room) {
    if (!inputs->slots[slot].dense.dtype) return room;
    return (uint64_t)fmin(fmax(LAB_AT(inputs, slot, sequence), 0), (double)room);
}

uint64_t lab_paged_room(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence) {
    uint64_t room = (uint64_t)pages->max_pages * pages->page_size;
    if (pages->paging == WGF_PAGING_INDEX_LIST) {
        uint64_t count = lab_sequence(inputs, pages->slot + WGF_PAGE_STARTS, sequence, pages->max_pages).count;
        uint64_t in_last = lab_length(inputs, pages->slot + WGF_LAST_PAGE_LENGTHS, sequence, pages->page_size);
        room = count ? (count - 1) * pages->page_size + in_last : 0;
    }
    return room;
}

double lab_page_entry(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence, uint64_t key) {
    uint32_t table = pages->slot + WGF_PAGE_TABLE;
    uint64_t entry = key / pages->page_size;
    if (pages->paging == WGF_PAGING_INDEX_LIST)
        entry += lab_sequence(inputs, pages->slot + WGF_PAGE_STARTS, sequence, pages->max_pages).first;
    return pages->paging == WGF_PAGING_INDEX_LIST ? LAB_AT(inputs, table, entry)
                                                  : LAB_AT(inputs, table, sequence, entry);
}

lab_place lab_paged_place(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence, uint64_t key) {
    double page = lab_page_entry(inputs, pages, sequence, key);
    return (lab_place){sequence, (uint64_t)fmin(fmax(page, 0), pages->pages - 1), key % pages->page_size, 0};
}

double lab_scale_at(const lab_inputs *inputs, const wgf_stored *stored, lab_place place, uint64_t channel) {
    uint32_t slot = stored->scales_slot;
    switch (stored->scaling) {
    case WGF_SCALES_PER_TENSOR: return LAB_AT(inputs, slot, 0);
    case WGF_SCALES_PER_HEAD: return LAB_AT(inputs, slot, place.sequence, place.head);
    case WGF_SCALES_PER_BLOCK:
        return LAB_AT(inputs, slot, place.outer, stored->scale_tokens ? place.token / stored->scale_tokens : 0,
                      place.head);
    case WGF_SCALES_MX: return LAB_AT(inputs, slot, place.outer, place.token, place.head, channel / WGF_MX_BLOCK);
    case WGF_SCALES_MX_TOKENS:
        return LAB_AT(inputs, slot, place.outer, place.token / WGF_MX_BLOCK, place.head, channel);
    default: return 1;
    }
}

static double vectorized_value(const lab_inputs *inputs, const wgf_stored *s, lab_place at, uint64_t channel) {
    uint64_t x = wgf_vector_elements(s->dtype);
    if (s->is_value) return LAB_AT(inputs, s->slot, at.outer, at.head, at.token / x, channel * x + at.token % x);
    return LAB_AT(inputs, s->slot, at.outer, at.head, channel / x, at.token * x + channel % x);
}

void lab_stored_values(const lab_inputs *inputs, const wgf_stored *stored, lab_place place, double *values) {
    const wgf_stored *s = stored;
    if (s->layout == WGF_CACHE_VECTORIZED) {
        for (uint64_t channel = 0; channel < s->channels; channel++)
            values[channel] = vectorized_value(inputs, s, place, channel);
    } else {
        const double *row = s->layout == WGF_CACHE_HEADS_FIRST
                                ? LAB_ROW(inputs, s->slot, place.outer, place.head, place.token)
                                : LAB_ROW(inputs, s->slot, place.outer, place.token, place.head);
        if (!s->format) memcpy(values, row, s->channels * sizeof *values);
        for (uint64_t group = 0; s->format && group < s->channels / WGF_GROUP; group++)
            lab_decode_group(s->format, row, group, values + group * WGF_GROUP);
    }
    for (uint64_t channel = 0; s->scaling && channel < s->channels; channel++)
        values[channel] *= lab_scale_at(inputs, s, place, channel);
}
