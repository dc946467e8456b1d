// A download's progress, on standard error: a bar at a terminal, else one line. Small files pass in silence.
#ifndef WGF_FORMATS_HUB_PROGRESS_H
#define WGF_FORMATS_HUB_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct wgf_progress {
    uint64_t total;
    uint64_t percent; // as last drawn
    bool drawing;
} wgf_progress;

wgf_progress wgf_progress_start(const char *label, uint64_t total);
void wgf_progress_update(wgf_progress *progress, uint64_t done);
void wgf_progress_end(const wgf_progress *progress);

#endif
