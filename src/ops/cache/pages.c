#include "base/sizes.h"
#include "ops/cache/cache.h"

#include <inttypes.h>

const char *const wgf_paging_names[] = {"none", "block_table", "index_list", NULL};
const char *const wgf_cache_layout_names[] = {"tokens_first", "heads_first", "vectorized", NULL};

static wgf_status check_unpaged(const wgf_problem *problem, const wgf_pages *p, wgf_error *error) {
    const struct {
        const char *name;
        uint32_t value;
    } fields[] = {{"cache_layout", p->cache_layout},
                  {"pages", p->pages},
                  {"page_size", p->page_size},
                  {"max_pages", p->max_pages},
                  {"with_last_page_lengths", p->with_last_page_lengths}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        WGF_TRY(wgf_require(problem, fields[i].name, fields[i].value, 0, "without paging", error));
    return WGF_OK;
}

static wgf_status check_paged(const wgf_problem *problem, const wgf_pages *p, wgf_error *error) {
    if (!p->pages || !p->page_size || !p->max_pages) {
        return wgf_invalid(problem, error,
                           "pages is %" PRIu32 ", page_size %" PRIu32 " and max_pages %" PRIu32
                           ", but with paging each is at least 1",
                           p->pages, p->page_size, p->max_pages);
    }
    if ((uint64_t)p->max_pages * p->page_size > WGF_MAX_SIZE) {
        return wgf_invalid(problem, error, "max_pages is %" PRIu32 " and page_size %" PRIu32 ": over %u keys",
                           p->max_pages, p->page_size, WGF_MAX_SIZE);
    }
    if (p->paging == WGF_PAGING_INDEX_LIST) return WGF_OK;
    WGF_TRY(wgf_require(problem, "with_kv_lengths", p->with_kv_lengths, 1, "with a block table", error));
    return wgf_require(problem, "with_last_page_lengths", p->with_last_page_lengths, 0, "with a block table", error);
}

wgf_status wgf_declare_pages(wgf_problem *problem, const wgf_pages *pages, uint8_t axis, wgf_error *error) {
    const wgf_pages *p = pages;
    WGF_TRY(p->paging ? check_paged(problem, p, error) : check_unpaged(problem, p, error));
    if (p->with_kv_lengths) WGF_FOLLOW(WGF_DECLARE(problem, p->slot + WGF_KV_LENGTHS, WGF_I32, p->sequences), axis);
    if (p->paging == WGF_PAGING_BLOCK_TABLE) {
        WGF_FOLLOW(WGF_DECLARE(problem, p->slot + WGF_PAGE_TABLE, WGF_I32, p->sequences, p->max_pages), axis);
    } else if (p->paging == WGF_PAGING_INDEX_LIST) {
        WGF_DECLARE(problem, p->slot + WGF_PAGE_TABLE, WGF_I32, p->max_pages);
        WGF_DECLARE(problem, p->slot + WGF_PAGE_STARTS, WGF_I32, p->sequences + 1);
    }
    if (p->with_last_page_lengths)
        WGF_FOLLOW(WGF_DECLARE(problem, p->slot + WGF_LAST_PAGE_LENGTHS, WGF_I32, p->sequences), axis);
    return WGF_OK;
}

void wgf_launch_pages(wgf_launch *launch, const wgf_pages *pages) {
    wgf_launch_name(launch, "paging", wgf_paging_names[pages->paging]);
    if (!pages->paging) return;
    // Dividing is slow, so a shift serves where it can. A lone page takes every key, whatever its size.
    bool shifts = pages->max_pages == 1 || pages->page_size == wgf_ceil_pow2(pages->page_size);
    uint32_t page_shift = 0;
    while ((UINT64_C(1) << page_shift) < pages->page_size)
        page_shift++;
    wgf_launch_flag(launch, "pages_shift", shifts);
    wgf_launch_flag(launch, "pages_hold_quads", shifts ? page_shift >= 2 : pages->page_size % 4 == 0);
    wgf_launch_u32(launch, "page_shift", page_shift);
    wgf_launch_u32(launch, "page_size", pages->page_size);
    wgf_launch_u32(launch, "pages", pages->pages);
    wgf_launch_u32(launch, "max_pages", pages->max_pages);
}
