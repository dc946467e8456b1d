#include "runtime/upcoming.h"

#include "runtime/context.h"

#include <inttypes.h>
#include <stdio.h>

// All the whole words of a view.
static wgf_status place_words(wgf_context *context, wgf_view view, const char *owner, const char *name,
                              wgf_place *place, uint64_t *bytes) {
    WGF_TRY(wgf_view_check(context, view, 0, WGF_USE_STORAGE, owner, name));
    uint64_t buffer_bytes = wgf_driver_buffer_bytes(context->driver, view.buffer);
    *place = (wgf_place){WGF_CALLERS_BUFFER, view.buffer, wgf_round_down(view.offset, 4), buffer_bytes};
    *bytes = wgf_round_down(view.size ? view.offset + view.size : buffer_bytes, 4) - place->offset;
    return WGF_OK;
}

static wgf_status place_pages(wgf_context *context, const wgf_upcoming *paged, const char *owner,
                              wgf_stretch *stretch) {
    if (paged->page_table.offset % sizeof(int32_t) != 0) {
        return wgf_fail(&context->error, WGF_INVALID,
                        "%s: page_table has offset %" PRIu64 ", which is no whole number of i32 elements", owner,
                        paged->page_table.offset);
    }
    if (paged->page_bytes == 0 || paged->page_bytes > INT32_MAX) {
        return wgf_fail(&context->error, WGF_INVALID, "%s: page_bytes is %" PRIu64 ", but must be from 1 to 2^31 - 1",
                        owner, paged->page_bytes);
    }
    uint64_t table_bytes = 0;
    WGF_TRY(place_words(context, paged->page_table, owner, "page_table", &stretch->page_table, &table_bytes));
    stretch->pages = table_bytes / sizeof(int32_t);
    stretch->page_bytes = paged->page_bytes;
    if (stretch->pages == 0) stretch->bytes = 0;
    return WGF_OK;
}

wgf_status wgf_place_upcoming(wgf_context *context, const wgf_upcoming *upcoming, size_t count,
                              wgf_stretches *stretches) {
    if (!upcoming && count > 0) return wgf_refuse_null(context, "wgf_list_prefetch", "upcoming");
    stretches->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!upcoming[i].data.buffer) continue;
        char owner[64];
        snprintf(owner, sizeof owner, "wgf_list_prefetch: upcoming[%zu]", i);
        wgf_stretch stretch = {0};
        WGF_TRY(place_words(context, upcoming[i].data, owner, "data", &stretch.data, &stretch.bytes));
        if (upcoming[i].page_table.buffer) WGF_TRY(place_pages(context, &upcoming[i], owner, &stretch));
        if (stretch.bytes > 0 && stretches->count < WGF_MAX_OPERANDS) stretches->items[stretches->count++] = stretch;
    }
    return WGF_OK;
}
