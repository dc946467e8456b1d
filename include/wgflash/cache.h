// How keys and values are kept, for attention and append_kv, whose descs share these fields by name.
#ifndef WGFLASH_CACHE_H
#define WGFLASH_CACHE_H

// Where a sequence's key j lies: in slot j % page_size of the page that its entry j / page_size names. Page numbers and
// lengths are clamped on the GPU. Slots and entries that hold no key may hold anything, even NaN.
typedef enum wgf_paging {
    WGF_PAGING_NONE = 0,
    // vLLM's. PAGE_TABLE is [sequences, max_pages], and KV_LENGTHS is required. With max_pages 1 it is a contiguous
    // cache, whose table is FlashAttention's cache_batch_idx.
    WGF_PAGING_BLOCK_TABLE = 1,
    // SGLang's and FlashInfer's. PAGE_TABLE is [max_pages], and sequence b has its entries from PAGE_STARTS[b] up to
    // PAGE_STARTS[b + 1]. Its last page holds LAST_PAGE_LENGTHS[b] keys, or is full if that is absent.
    WGF_PAGING_INDEX_LIST = 2,
} wgf_paging;

// The shapes of paged K and V, with x elements in 16 bytes.
typedef enum wgf_cache_layout {
    WGF_CACHE_TOKENS_FIRST = 0, // [pages, page_size, kv_heads, channels]
    WGF_CACHE_HEADS_FIRST = 1,  // [pages, kv_heads, page_size, channels]
    // K is [pages, kv_heads, head_dim / x, page_size * x], and V is [pages, kv_heads, page_size / x, value_dim * x]
    WGF_CACHE_VECTORIZED = 2,
} wgf_cache_layout;

// A value is what is stored, times its scale. The shapes are those of the scales, whatever the layout. B and S are the
// tensor's own batch and tokens, or its pages and page_size.
typedef enum wgf_scales {
    WGF_SCALES_NONE = 0,
    WGF_SCALES_PER_TENSOR = 1, // f32 [1]
    WGF_SCALES_PER_HEAD = 2,   // f32 [sequences, heads]
    WGF_SCALES_PER_BLOCK = 3,  // f32 [B, ceil(S / scale_tokens), heads]
    WGF_SCALES_MX = 4,         // e8m0 [B, S, heads, ceil(channels / 32)]
    WGF_SCALES_MX_TOKENS = 5,  // e8m0 [B, ceil(S / 32), heads, channels]: Composable Kernel's for V
} wgf_scales;

#endif
