// Stored tokens and page tables on the host, for the shapes and references of attention and append_kv.
#ifndef WGF_LAB_CACHE_H
#define WGF_LAB_CACHE_H

#include "lab/shapes.h"
#include "ops/cache/cache.h"

// ---- Shapes

// Sets paging and max_pages from the tensors that are given. It needs `slot` and `sequences`.
wgf_status lab_read_pages(const lab_call *call, wgf_pages *pages, wgf_error *error);

// Sets outer, tokens, heads and channels from the tensor's shape, which has no outer axis unless `has_outer`. It needs
// slot, layout, format and is_value. A shape of rank 5 is vectorized, with x as its last axis.
wgf_status lab_read_stored(const lab_call *call, wgf_stored *stored, bool has_outer, wgf_error *error);

// Checks the shape of the scales, and sets `strides` where they broadcast. A scaling of 0 is set from that shape.
wgf_status lab_read_scales(const lab_call *call, wgf_stored *stored, uint64_t *strides, wgf_error *error);

// Kernels clamp wrong offsets, lengths and page numbers, but here the host can see them. None of these looks at a case
// that is `clamped`. The first two take offsets or lengths in `slot`, and those of `sequence` must be within `room`.
wgf_status lab_check_span(const lab_call *call, uint32_t slot, uint32_t sequence, double room, wgf_error *error);
wgf_status lab_check_length(const lab_call *call, uint32_t slot, uint32_t sequence, double room, wgf_error *error);
wgf_status lab_check_pages(const lab_call *call, const wgf_pages *pages, double more, wgf_error *error);

// One sequence of those, which is to grow by `more` keys past its KV_LENGTHS. Sets the room that its pages have.
wgf_status lab_check_sequence(const lab_call *call, const wgf_pages *p, uint32_t sequence, double more, double *room,
                              wgf_error *error);

// ---- Values

// Number `sequence` of an input of lengths, clamped to `room`; or `room`, if it is absent.
uint64_t lab_length(const lab_inputs *inputs, uint32_t slot, uint64_t sequence, uint64_t room);

// One head of one token, as Place in ops/cache/places.wgsl.jinja.
typedef struct lab_place {
    uint64_t sequence, outer, token, head;
} lab_place;

// How many keys a sequence's pages could hold, and the table's entry for one of them, as it is given.
uint64_t lab_paged_room(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence);
double lab_page_entry(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence, uint64_t key);

// Where one of a sequence's keys is, for head 0.
lab_place lab_paged_place(const lab_inputs *inputs, const wgf_pages *pages, uint64_t sequence, uint64_t key);

// 1 without scales.
double lab_scale_at(const lab_inputs *inputs, const wgf_stored *stored, lab_place place, uint64_t channel);

// Fills in stored->channels values, decoded and scaled.
void lab_stored_values(const lab_inputs *inputs, const wgf_stored *stored, lab_place place, double *values);

#endif
