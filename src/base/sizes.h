// Arithmetic on sizes.
#ifndef WGF_BASE_SIZES_H
#define WGF_BASE_SIZES_H

#include <stdint.h>

static inline uint64_t wgf_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t wgf_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t wgf_ceil_div(uint64_t a, uint64_t b) {
    return a / b + (a % b != 0);
}

static inline uint64_t wgf_round_up(uint64_t a, uint64_t multiple) {
    return wgf_ceil_div(a, multiple) * multiple;
}

static inline uint64_t wgf_round_down(uint64_t a, uint64_t multiple) {
    return a - a % multiple;
}

// The least power of two that is at least `a`, for `a` up to 2^63.
static inline uint64_t wgf_ceil_pow2(uint64_t a) {
    uint64_t power = 1;
    while (power < a)
        power *= 2;
    return power;
}

// These two stop at UINT64_MAX, so that a chain of them needs one comparison with a limit, at its end.
static inline uint64_t wgf_add_sat(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t wgf_mul_sat(uint64_t a, uint64_t b) {
    return b != 0 && a > UINT64_MAX / b ? UINT64_MAX : a * b;
}

#endif
