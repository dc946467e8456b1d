// Paths, and reading whole files. Every sentence opens with the path; a file that cannot be read is WGF_INVALID.
#ifndef WGF_FORMATS_FILE_H
#define WGF_FORMATS_FILE_H

#include "formats/encoding.h"

#include <limits.h>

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

// Appends the file to `bytes`, refusing one of more than `limit` bytes. Free `bytes` even after a failure.
wgf_status wgf_file_read(const char *path, size_t limit, wgf_text *bytes, wgf_error *error);

// The same for text, which comes without its byte order mark, and from UTF-16 or UTF-32 as UTF-8.
wgf_status wgf_file_read_text(const char *path, size_t limit, wgf_text *text, wgf_error *error);

// The same, telling how the file was saved.
wgf_status wgf_file_read_encoded(const char *path, size_t limit, wgf_text *text, wgf_encoding *encoding,
                                 wgf_error *error);

#endif
