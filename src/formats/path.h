// Paths and folders. Every sentence opens with the path.
#ifndef WGF_FORMATS_PATH_H
#define WGF_FORMATS_PATH_H

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>

// Opens the sentence of a failure with `path`, and passes `status` on.
static inline wgf_status wgf_blame(const char *path, wgf_status status, wgf_error *error) {
    return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "%s: %s", path, error->message);
}

// Formats a path, refusing one that is too long. No argument may point into `path`.
wgf_status wgf_path(char path[PATH_MAX], wgf_error *error, const char *format, ...) WGF_PRINTF(3);

// Whether a name from a file or a server stays within the folder that it is joined to.
bool wgf_is_inner_path(const char *name);

// Follows symbolic links, as the next does.
bool wgf_is_file(const char *path);
bool wgf_is_folder(const char *path);

// Makes the folders that lead to a file. A failure is WGF_FAILED, and cuts `path` short.
wgf_status wgf_make_parents(char *path, wgf_error *error);

#endif
