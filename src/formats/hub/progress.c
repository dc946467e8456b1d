#include "formats/hub/progress.h"

#include <stdio.h>
#include <unistd.h>

enum { LEAST_BYTES = 1000000, BAR_WIDTH = 25 };

static void draw(const wgf_progress *progress) {
    fprintf(stderr, "\r  [%-*.*s] %3u%%", BAR_WIDTH, (int)(progress->percent * BAR_WIDTH / 100),
            "#########################", (unsigned)progress->percent);
}

wgf_progress wgf_progress_start(const char *label, uint64_t total) {
    wgf_progress progress = {.total = total};
    if (total < LEAST_BYTES) return progress;
    fprintf(stderr, "wgflash: downloading %s (%.1f MB)\n", label, (double)total / 1e6);
    progress.drawing = isatty(STDERR_FILENO);
    if (progress.drawing) draw(&progress);
    return progress;
}

void wgf_progress_update(wgf_progress *progress, uint64_t done) {
    if (!progress->drawing || done * 100 / progress->total == progress->percent) return;
    progress->percent = done * 100 / progress->total;
    draw(progress);
}

void wgf_progress_end(const wgf_progress *progress) {
    if (progress->drawing) fputc('\n', stderr);
}
