// What rope's desc and its kernel share. The kernel sees X and OUT as [batch, token, head, channel].
#ifndef WGF_OPS_ROPE_ROPE_H
#define WGF_OPS_ROPE_ROPE_H

#include "kernel/op.h"

#include <wgflash/ops/rope.h>

enum { WGF_ROPE_AXIS_BATCH = 1, WGF_ROPE_AXIS_TOKENS, WGF_ROPE_AXIS_HEADS, WGF_ROPE_AXIS_TABLE_ROWS };

extern const wgf_variant wgf_rope_plain;

#endif
