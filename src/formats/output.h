// Files that appear whole or not at all. Until the commit, what was at the path stays as it was: a full disk, Ctrl-C
// or a crash leaves no partial file. A device or a pipe at the path is written directly.
#ifndef WGF_FORMATS_OUTPUT_H
#define WGF_FORMATS_OUTPUT_H

#include "base/error.h"

typedef struct wgf_output wgf_output;

// A path that cannot be created is WGF_INVALID; later failures are WGF_FAILED. *output is NULL after a failure.
wgf_status wgf_output_open(const char *path, wgf_output **output, wgf_error *error);

wgf_status wgf_output_write(wgf_output *output, const void *bytes, size_t length, wgf_error *error);

// Moves back to the start, to write over a header. Fails on a pipe.
wgf_status wgf_output_rewind(wgf_output *output, wgf_error *error);

// Puts the file in place, and on the disk.
wgf_status wgf_output_commit(wgf_output *output, wgf_error *error);

// Always call this last. It discards a file that was not committed. Accepts NULL.
void wgf_output_close(wgf_output *output);

// All of the above, for bytes that are at hand.
wgf_status wgf_file_write(const char *path, const void *bytes, size_t length, wgf_error *error);

// Removes the drafts that killed programs left in a folder, to which no other may be writing.
void wgf_output_sweep(const char *folder);

#endif
