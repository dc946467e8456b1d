// What a tuned row is found by: the options that matter to speed, and the buckets of a few sizes.
#ifndef WGF_KERNEL_KEY_H
#define WGF_KERNEL_KEY_H

#include "kernel/problem.h"

enum { WGF_KEY_SIZES = 4 };

// What a size means when a row of another shape is considered.
typedef enum wgf_size_role {
    WGF_SIZE_PARALLEL, // workgroups share it out
    WGF_SIZE_SUMMED,   // a workgroup walks along it, unless the knob `splits` or `parts` cuts it
    WGF_SIZE_NEAR,     // the invocations of a team share it out
    WGF_SIZE_FIXED,    // knobs are cut to fit it, so a row serves its own bucket alone
} wgf_size_role;

typedef struct wgf_key_size {
    const char *name;
    wgf_size_role role;
    uint64_t bucket;
    uint64_t plenty; // beyond this, it no longer matters by itself to the best choice
} wgf_key_size;

typedef struct wgf_key {
    char options[256]; // words, joined by commas
    wgf_key_size sizes[WGF_KEY_SIZES];
    uint32_t size_count;
    uint64_t plenty; // the product of the parallel sizes that fills any GPU
} wgf_key;

void wgf_key_option(wgf_key *key, const char *format, ...) WGF_PRINTF(2);

// Rounds a size up. There are four buckets to each doubling: ... 7, 8, 10, 12, 14, 16, 20 ...
uint64_t wgf_bucket_of(uint64_t size);

void wgf_key_add_size(wgf_key *key, const char *name, wgf_size_role role, uint64_t size, uint64_t plenty);

// The key of an operator that has none of its own, from its fields and tensors.
void wgf_general_key(const wgf_problem *problem, wgf_key *key);

#endif
