// The dispatch of wgf_list_prefetch.
#ifndef WGF_PLANNER_PREFETCH_H
#define WGF_PLANNER_PREFETCH_H

#include "planner/lower.h"

// A wgf_upcoming whose views are checked, and hold whole words: one or more. Without a page table, `pages` is 0.
typedef struct wgf_stretch {
    wgf_place data, page_table;
    uint64_t bytes, pages, page_bytes;
} wgf_stretch;

// Takes the stretches in order, until it has `most_bytes` or the device binds no more. Emits nothing for no bytes.
wgf_status wgf_lower_prefetch(wgf_lowering *lowering, const wgf_stretch *stretches, size_t count, uint64_t most_bytes,
                              wgf_error *error);

#endif
