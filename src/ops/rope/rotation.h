// What rope and append_kv share: the host's side of rotation.wgsl.jinja.
#ifndef WGF_OPS_ROPE_ROTATION_H
#define WGF_OPS_ROPE_ROTATION_H

#include "kernel/launch.h"

// Indexed by wgf_pairing, and ended by NULL.
extern const char *const wgf_pairing_names[];

typedef struct wgf_rotary {
    uint32_t head_dim, rotary_dim, pairing;
} wgf_rotary;

// Gives the field its default, and checks it.
wgf_status wgf_settle_rotary_dim(const wgf_problem *problem, uint32_t *rotary_dim, uint32_t head_dim, wgf_error *error);

// A head's runs of pairs, and of other channels.
uint32_t wgf_rotary_runs(wgf_rotary rotary);

void wgf_launch_rotation(wgf_launch *launch, wgf_rotary rotary);

// Makes tensors of the parts of a head, so that each starts on a run and has its own alignment.
void wgf_split_channels(wgf_launch *launch, wgf_rotary rotary, uint32_t slot, const char *second, const char *copied);

#endif
