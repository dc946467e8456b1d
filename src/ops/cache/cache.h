// What attention and append_kv share: the ways of wgflash/cache.h to keep tokens, and to find them.
#ifndef WGF_OPS_CACHE_CACHE_H
#define WGF_OPS_CACHE_CACHE_H

#include "kernel/blocks.h"

#include <wgflash/cache.h>

// Indexed by their enums, and ended by NULL.
extern const char *const wgf_paging_names[], *const wgf_cache_layout_names[], *const wgf_scales_names[];

// The rows of a field table that describe a cache.
// clang-format off
#define WGF_CACHE_FIELDS \
    WGF_ENUM_FIELD(paging, wgf_paging_names, 0, WGF_PAGING_INDEX_LIST), \
    WGF_ENUM_FIELD(cache_layout, wgf_cache_layout_names, 0, WGF_CACHE_VECTORIZED), \
    WGF_SIZE_FIELD(pages), WGF_SIZE_FIELD(page_size), WGF_SIZE_FIELD(max_pages), \
    WGF_FLAG_FIELD(with_kv_lengths), WGF_FLAG_FIELD(with_last_page_lengths), \
    WGF_ENUM_FIELD(k_dtype, wgf_dtype_names, 0, WGF_E2M1), WGF_ENUM_FIELD(v_dtype, wgf_dtype_names, 0, WGF_E2M1), \
    WGF_ENUM_FIELD(k_format, wgf_block_format_names, 0, WGF_BLOCKS_Q8_0), \
    WGF_ENUM_FIELD(v_format, wgf_block_format_names, 0, WGF_BLOCKS_Q8_0), \
    WGF_ENUM_FIELD(k_scaling, wgf_scales_names, 0, WGF_SCALES_MX_TOKENS), \
    WGF_ENUM_FIELD(v_scaling, wgf_scales_names, 0, WGF_SCALES_MX_TOKENS), WGF_SIZE_FIELD(kv_scale_tokens), \
    WGF_STRIDES_FIELD(k_strides), WGF_STRIDES_FIELD(v_strides), WGF_STRIDES_FIELD(kv_lengths_strides), \
    WGF_STRIDES_FIELD(page_table_strides), WGF_STRIDES_FIELD(page_starts_strides), \
    WGF_STRIDES_FIELD(last_page_lengths_strides), \
    WGF_STRIDES_FIELD(k_scales_strides), WGF_STRIDES_FIELD(v_scales_strides)
// clang-format on

// ---- Pages

// From the slot of KV_LENGTHS: an operator has these four in this order.
enum { WGF_KV_LENGTHS, WGF_PAGE_TABLE, WGF_PAGE_STARTS, WGF_LAST_PAGE_LENGTHS };

typedef struct wgf_pages {
    uint32_t slot, sequences;
    uint32_t paging, cache_layout, pages, page_size, max_pages, with_kv_lengths, with_last_page_lengths;
} wgf_pages;

// From a desc with fields of those names.
#define WGF_PAGES_OF(d, slot, sequences)                                                                               \
    ((wgf_pages){slot, sequences, (d)->paging, (d)->cache_layout, (d)->pages, (d)->page_size, (d)->max_pages,          \
                 (d)->with_kv_lengths, (d)->with_last_page_lengths})

// Checks the fields, and declares the four tensors. Those with a row for each sequence follow `axis`.
wgf_status wgf_declare_pages(wgf_problem *problem, const wgf_pages *pages, uint8_t axis, wgf_error *error);

// Gives a launch what pages.wgsl.jinja reads, but for the uniform first_sequence.
void wgf_launch_pages(wgf_launch *launch, const wgf_pages *pages);

// ---- Stored tokens: one of Q, K and V

enum { WGF_MX_BLOCK = 32 };

typedef struct wgf_stored {
    uint32_t slot, scales_slot;
    uint32_t dtype, format; // the dtype of a tensor with a format is WGF_U8
    uint32_t layout;        // a wgf_cache_layout, also without pages
    uint32_t scaling, scale_tokens;
    uint32_t sequences, outer, tokens, heads, channels; // `outer` counts pages, or a batch
    bool is_value;
} wgf_stored;

static inline bool wgf_dtype_is_float8(uint32_t dtype) {
    return dtype >= WGF_E4M3FN && dtype <= WGF_E5M2FNUZ;
}

// The x of WGF_CACHE_VECTORIZED.
static inline uint32_t wgf_vector_elements(uint32_t dtype) {
    return 128 / wgf_dtype_bits(dtype);
}

// Whether the scale changes within a head of a sequence.
static inline bool wgf_stored_scales_vary(const wgf_stored *stored) {
    return stored->format || stored->scaling >= WGF_SCALES_PER_BLOCK;
}

// The shapes of the public header. The second returns the rank, which is 0 without scales.
void wgf_stored_shape(const wgf_stored *stored, uint64_t shape[WGF_MAX_RANK]);
uint32_t wgf_stored_scales_shape(const wgf_stored *stored, uint64_t shape[WGF_MAX_RANK]);

// The axes of a problem that may cut a stored tensor, or 0. Its scales are not cut between tokens.
typedef struct wgf_stored_axes {
    uint8_t sequences, outer, tokens, heads;
} wgf_stored_axes;

// Checks and declares the tensor. Kernels see [outer, token, head, channel]; if it is vectorized, its two middle axes
// are swapped likewise.
wgf_status wgf_declare_stored(wgf_problem *problem, const wgf_stored *stored, wgf_stored_axes axes, wgf_error *error);
void wgf_declare_scales(wgf_problem *problem, const wgf_stored *stored, wgf_stored_axes axes);

// Makes operands of bytes of the tensor and its scales where they are narrow, and describes them to places.wgsl.jinja.
// The operator gives the uniforms NAME_scale_tokens.
void wgf_launch_stored(wgf_launch *launch, const wgf_stored *stored);

#endif
