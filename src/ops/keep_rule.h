// Which elements dropout keeps, in its own operator and in attention.
#ifndef WGF_OPS_KEEP_RULE_H
#define WGF_OPS_KEEP_RULE_H

#include <stdint.h>

// The largest random byte that keeps its element. In f32, as Composable Kernel has it: 0.2 gives 204, not 203.
static inline uint32_t wgf_last_kept_byte(float probability) {
    float kept = 1 - probability, bytes = 255 * kept;
    return (uint32_t)bytes;
}

#endif
