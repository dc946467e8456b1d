// What the references of AdamW's operators share.
#ifndef WGF_LAB_ADAMW_H
#define WGF_LAB_ADAMW_H

#include <wgflash/ops/adamw.h>

#include <string.h>

// The state in a row of i32 values.
static inline wgf_adamw_state lab_adamw_state(const double *row) {
    int32_t words[WGF_ADAMW_STATE_WORDS];
    for (size_t i = 0; i < WGF_ADAMW_STATE_WORDS; i++)
        words[i] = (int32_t)row[i];
    wgf_adamw_state state;
    memcpy(&state, words, sizeof state);
    return state;
}

#endif
