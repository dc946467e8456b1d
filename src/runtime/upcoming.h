// Checking the arguments of wgf_list_prefetch.
#ifndef WGF_RUNTIME_UPCOMING_H
#define WGF_RUNTIME_UPCOMING_H

#include "planner/prefetch.h"

typedef struct wgf_stretches {
    wgf_stretch items[WGF_MAX_OPERANDS];
    size_t count;
} wgf_stretches;

// Checks them all, and keeps as many of those that hold any bytes as a dispatch could bind.
wgf_status wgf_place_upcoming(wgf_context *context, const wgf_upcoming *upcoming, size_t count,
                              wgf_stretches *stretches);

#endif
