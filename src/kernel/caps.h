// Questions that several variants ask of a device.
#ifndef WGF_KERNEL_CAPS_H
#define WGF_KERNEL_CAPS_H

#include <wgflash/wgflash.h>

#include <stdbool.h>

// Why a workgroup of this many invocations and bytes does not fit, or NULL.
const char *wgf_refuse_workgroup(const wgf_caps *caps, uint64_t threads, uint64_t bytes);

// How many neighbouring invocations of such a workgroup are sure to share a subgroup: 1 without subgroups.
uint32_t wgf_shuffle_width(const wgf_caps *caps, uint32_t threads);

// The largest f16 product with f32 sums whose sides the tiled layouts allow, or NULL.
const wgf_fragment *wgf_best_fragment(const wgf_caps *caps);

// Why the matrix units cannot take `dtype` in fragments of this shape, or NULL.
const char *wgf_refuse_fragment(const wgf_caps *caps, uint32_t dtype, uint32_t m, uint32_t n, uint32_t k);

// Why a variant for the matrix units should not be the default here, or NULL.
const char *wgf_avoid_matrix(const wgf_caps *caps);

// For a variant's `prune`. The first gives wgf_too_many_registers if each invocation holds too many 32-bit `words`.
extern const char wgf_too_many_registers[];
const char *wgf_prune_registers(uint64_t threads, uint64_t words);
const char *wgf_prune_fragment(const wgf_caps *caps, uint32_t m, uint32_t n, uint32_t k);

// The same for cutting a sum of `length` terms into `parts`, each of which then takes `workgroups`.
const char *wgf_prune_parts(uint64_t parts, uint64_t workgroups, uint64_t length, uint64_t least_length);

// Software adapters spend their time compiling, and do best with little unrolled code.
static inline bool wgf_is_software(const wgf_caps *caps) {
    return caps->kind == WGF_ADAPTER_SOFTWARE;
}

// A workgroup size for kernels that have no reason to prefer another.
static inline uint32_t wgf_usual_threads(const wgf_caps *caps) {
    if (wgf_is_software(caps)) return 64;
    return caps->max_workgroup_size < 256 ? 128 : 256;
}

#endif
