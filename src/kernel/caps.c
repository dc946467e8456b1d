#include "kernel/caps.h"

const char *wgf_refuse_workgroup(const wgf_caps *caps, uint64_t threads, uint64_t bytes) {
    if (threads > caps->max_workgroup_size) return "its workgroup has more invocations than the device allows";
    if (bytes > caps->max_workgroup_bytes) return "its tiles do not fit in workgroup memory";
    return NULL;
}

uint32_t wgf_shuffle_width(const wgf_caps *caps, uint32_t threads) {
    bool full_subgroups = (caps->features & WGF_FEATURE_SUBGROUPS) && threads % caps->max_subgroup_size == 0;
    return full_subgroups ? caps->min_subgroup_size : 1;
}

// Tiles are arrays of 16-byte vectors, so a fragment's sides must be whole vectors of f16.
static bool is_usable_side(uint32_t side) {
    return side == 8 || side == 16 || side == 32;
}

static bool is_usable(const wgf_fragment *f) {
    return f->input == WGF_F16 && f->result == WGF_F32 && is_usable_side(f->m) && is_usable_side(f->n) &&
           is_usable_side(f->k);
}

// 16 x 16 x 16 is the fastest shape measured; larger ones only coarsen the tiles.
static uint32_t merit(const wgf_fragment *f) {
    return f->m > 16 || f->n > 16 || f->k > 16 ? 1 : f->m * f->n * f->k;
}

const wgf_fragment *wgf_best_fragment(const wgf_caps *caps) {
    const wgf_fragment *best = NULL;
    for (const wgf_fragment *f = caps->fragments; f < caps->fragments + caps->fragment_count; f++) {
        if (is_usable(f) && (!best || merit(f) > merit(best))) best = f;
    }
    return best;
}

const char *wgf_refuse_fragment(const wgf_caps *caps, uint32_t dtype, uint32_t m, uint32_t n, uint32_t k) {
    if (dtype == WGF_BF16) return "it multiplies in f16, which lacks the range of bf16 data";
    if (dtype != WGF_F16) return "it multiplies in f16, which would round f32 data";
    for (const wgf_fragment *f = caps->fragments; f < caps->fragments + caps->fragment_count; f++) {
        if (is_usable(f) && f->m == m && f->n == n && f->k == k) return NULL;
    }
    return wgf_best_fragment(caps) ? "the device lists no fragment of that shape"
                                   : "the device lists no f16 fragment with f32 sums";
}

const char *wgf_avoid_matrix(const wgf_caps *caps) {
    return wgf_is_software(caps) ? "a software adapter only imitates matrix units" : NULL;
}

const char wgf_too_many_registers[] = "it holds more values than fit in registers";

// GPUs give an invocation at most 256 registers and a workgroup 64 Ki, of which addresses and counters take some.
const char *wgf_prune_registers(uint64_t threads, uint64_t words) {
    enum { MOST_EACH = 256, MOST_IN_ALL = 64 << 10, OTHERS = 32 };
    return words + OTHERS > MOST_EACH || threads * (words + OTHERS) > MOST_IN_ALL ? wgf_too_many_registers : NULL;
}

const char *wgf_prune_fragment(const wgf_caps *caps, uint32_t m, uint32_t n, uint32_t k) {
    const wgf_fragment *best = wgf_best_fragment(caps);
    bool is_within = m <= best->m && n <= best->n && k <= best->k;
    return is_within && m * n * k < best->m * best->n * best->k ? "its fragment is a part of a larger one" : NULL;
}

const char *wgf_prune_parts(uint64_t parts, uint64_t workgroups, uint64_t length, uint64_t least_length) {
    enum { FULL_GPU = 1024, MOST_WORKGROUPS = 4 * FULL_GPU };
    if (parts == 1) return NULL;
    if (length / parts < least_length) return "it cuts a sum into parts too short to pay for joining them";
    bool is_full = workgroups > FULL_GPU || workgroups * parts > MOST_WORKGROUPS;
    return is_full ? "it cuts a sum into more workgroups than fill a GPU" : NULL;
}
