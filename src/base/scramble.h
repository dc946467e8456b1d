#ifndef WGF_BASE_SCRAMBLE_H
#define WGF_BASE_SCRAMBLE_H

#include <stdint.h>

// SplitMix64's mixing: numbers that differ little give bits that seem unrelated.
static inline uint64_t wgf_scramble(uint64_t x) {
    x += 0x9E3779B97F4A7C15U;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
    return x ^ (x >> 31);
}

#endif
