// What cross_entropy's description and its variant share.
#ifndef WGF_OPS_CROSS_ENTROPY_CROSS_ENTROPY_H
#define WGF_OPS_CROSS_ENTROPY_CROSS_ENTROPY_H

#include "kernel/op.h"

#include <wgflash/ops/cross_entropy.h>

enum { AXIS_ROWS = 1 };

extern const wgf_variant wgf_cross_entropy_teams;

#endif
