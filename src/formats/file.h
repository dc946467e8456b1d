// Reading whole files. Every sentence opens with the path; a file that cannot be read is WGF_INVALID.
#ifndef WGF_FORMATS_FILE_H
#define WGF_FORMATS_FILE_H

#include "formats/encoding.h"
#include "formats/path.h"

// Appends the file to `bytes`, refusing one of more than `limit` bytes. Free `bytes` even after a failure.
wgf_status wgf_file_read(const char *path, size_t limit, wgf_text *bytes, wgf_error *error);

// The same for text, which comes without its byte order mark, and from UTF-16 or UTF-32 as UTF-8.
wgf_status wgf_file_read_text(const char *path, size_t limit, wgf_text *text, wgf_error *error);

// The same, telling how the file was saved.
wgf_status wgf_file_read_encoded(const char *path, size_t limit, wgf_text *text, wgf_encoding *encoding,
                                 wgf_error *error);

#endif
