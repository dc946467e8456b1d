// A text file, read a line at a time in bounded memory. Lines end in LF, CRLF or CR, and come as valid UTF-8 from
// any encoding of encoding.h. Blank lines are counted and skipped.
#ifndef WGF_FORMATS_LINES_H
#define WGF_FORMATS_LINES_H

#include "base/error.h"

#include <stdbool.h>

enum { WGF_MAX_LINE_BYTES = 16 << 20 };

typedef struct wgf_line {
    const char *text; // NULL at the end of the file. It may hold zero bytes, and lasts until the next call
    size_t length;
    uint64_t number; // from 1
} wgf_line;

typedef struct wgf_lines wgf_lines;

// `path` must last as long as the reader; NULL is standard input. A regular file is read through once here, so that
// a bad line is refused before any work is spent on the others. *lines is NULL after a failure.
wgf_status wgf_lines_open(const char *path, wgf_lines **lines, wgf_error *error);
void wgf_lines_close(wgf_lines *lines);

enum { WGF_NO_HURRY = -1 };

// Gives WGF_PENDING when a pipe or a terminal, with no whole line to offer, is silent for `patience` milliseconds.
wgf_status wgf_lines_next(wgf_lines *lines, int patience, wgf_line *line, wgf_error *error);

#endif
