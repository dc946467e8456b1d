// Draws one token for each row of logits: from softmax(logits / temperature), cut to the top_k most likely tokens, and
// then to the fewest of those whose probabilities add up to top_p. Tokens that tie with the last one kept stay.
#ifndef WGFLASH_OPS_SAMPLE_H
#define WGFLASH_OPS_SAMPLE_H

#include <wgflash/wgflash.h>

enum { WGF_OP_SAMPLE = 21 };

enum {
    WGF_NO_TOKEN = -1, // the result for a row that has a NaN or +infinity, or nothing but -infinity
    WGF_SAMPLE_MAX_COLUMNS = 1 << 22,
};

// All but the first two are read at each run, so one recorded list serves any settings.
enum {
    WGF_SAMPLE_LOGITS,       // [rows, columns]
    WGF_SAMPLE_OUT,          // i32 [rows]
    WGF_SAMPLE_TEMPERATURES, // f32 [rows]. 0, or none: the first of the most likely tokens
    WGF_SAMPLE_RANDOMS,      // f32 [rows], uniform from 0 up to 1; required with TEMPERATURES
    WGF_SAMPLE_TOP_K,        // i32 [rows]. 0, or none: all
    WGF_SAMPLE_TOP_P,        // f32 [rows]. 1, or none: all
    WGF_SAMPLE_LIVE_ROWS,    // i32 [1]: rows of OUT from this one on are left alone
};

typedef struct wgf_sample_desc {
    wgf_desc base;
    uint32_t dtype; // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t rows, columns;
    uint32_t with_temperatures, with_top_k, with_top_p, with_live_rows; // top-k and top-p need temperatures
    uint32_t reserved;                                                  // 0
    uint64_t logits_strides[2], out_strides[1], temperatures_strides[1], randoms_strides[1], top_k_strides[1];
    uint64_t top_p_strides[1];
} wgf_sample_desc;

#define WGF_SAMPLE(...) (&(wgf_sample_desc){.base = {sizeof(wgf_sample_desc), WGF_OP_SAMPLE}, __VA_ARGS__}.base)

#endif
