#include "ops/rope/rotation.h"

#include "base/sizes.h"

#include <wgflash/ops/rope.h>

#include <inttypes.h>

const char *const wgf_pairing_names[] = {"halves", "interleaved", NULL};

wgf_status wgf_settle_rotary_dim(const wgf_problem *problem, uint32_t *rotary_dim, uint32_t head_dim,
                                 wgf_error *error) {
    if (!*rotary_dim) *rotary_dim = head_dim;
    if (*rotary_dim % 2 == 0 && *rotary_dim <= head_dim) return WGF_OK;
    return wgf_invalid(problem, error, "rotary_dim is %" PRIu32 ", but must be even and at most head_dim, %" PRIu32,
                       *rotary_dim, head_dim);
}

uint32_t wgf_rotary_runs(wgf_rotary rotary) {
    return (uint32_t)(wgf_ceil_div(rotary.rotary_dim / 2, WGF_RUN) +
                      wgf_ceil_div(rotary.head_dim - rotary.rotary_dim, WGF_RUN));
}

void wgf_launch_rotation(wgf_launch *launch, wgf_rotary rotary) {
    wgf_launch_flag(launch, "interleaved", rotary.pairing == WGF_PAIRING_INTERLEAVED);
    wgf_launch_u32(launch, "pairs", rotary.rotary_dim / 2);
    wgf_launch_u32(launch, "copied", rotary.head_dim - rotary.rotary_dim);
}

void wgf_split_channels(wgf_launch *launch, wgf_rotary rotary, uint32_t slot, const char *second, const char *copied) {
    wgf_tensor whole = launch->operands[slot].tensor;
    uint32_t turned = rotary.rotary_dim, first = rotary.pairing == WGF_PAIRING_HALVES ? turned / 2 : turned;
    bool written = launch->operands[slot].written;
    launch->operands[slot].tensor = wgf_tensor_slice(whole, 3, 0, first);
    wgf_launch_operand(launch, second, wgf_tensor_slice(whole, 3, first, turned - first), written);
    wgf_launch_operand(launch, copied, wgf_tensor_slice(whole, 3, turned, rotary.head_dim - turned), written);
}
