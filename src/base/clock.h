// The host's clock.
#ifndef WGF_BASE_CLOCK_H
#define WGF_BASE_CLOCK_H

#include <time.h>

// Seconds since some fixed moment.
static inline double wgf_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#endif
