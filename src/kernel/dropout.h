// The rule by which dropout keeps an element, for kernels and references alike.
#ifndef WGF_KERNEL_DROPOUT_H
#define WGF_KERNEL_DROPOUT_H

#include "kernel/launch.h"

// Two calls of Philox serve a column of this many rows.
enum { WGF_DROPOUT_BAND = 32 };

static inline wgf_status wgf_dropout_check(const wgf_problem *problem, const char *field, float probability,
                                           wgf_error *error) {
    if (probability >= 0 && probability < 1) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %g, but must be at least 0 and below 1", field, probability);
}

// The greatest random byte that is kept. It is computed in f32, as in Composable Kernel: 0.2 gives 204.
static inline uint32_t wgf_dropout_most_kept(float probability) {
    float kept = 1 - probability, most = kept * 255;
    return (uint32_t)most;
}

static inline double wgf_dropout_factor(float probability) {
    return 1 / (1 - (double)probability);
}

// The uniforms of wgsl/dropout.wgsl.jinja.
static inline void wgf_launch_dropout(wgf_launch *launch, float probability, uint32_t offset) {
    wgf_launch_u32(launch, "most_kept", wgf_dropout_most_kept(probability));
    wgf_launch_f32(launch, "kept_factor", (float)wgf_dropout_factor(probability));
    wgf_launch_u32(launch, "random_offset", offset);
}

#endif
