// What both drivers do to learn what a device does not say.
#ifndef WGF_DRIVER_PROBE_H
#define WGF_DRIVER_PROBE_H

#include <wgflash/wgflash.h>

// Takes the adapter's sizes, or if it gives 0, the widest range that its vendor may have.
void wgf_set_subgroup_sizes(wgf_caps *caps, uint32_t least, uint32_t most, uint32_t vendor_id);

typedef struct wgf_probe {
    char wgsl[1024];
} wgf_probe;

// The matrix extension is experimental and its spelling has changed. A device that accepts this shader has the spelling
// that the kernels use, for this shape.
wgf_probe wgf_matrix_probe(const wgf_fragment *fragment, uint32_t subgroup_size);

#endif
