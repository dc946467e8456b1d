// Text files built into the program by cmake/embed.cmake.
#ifndef WGF_BASE_EMBEDDED_H
#define WGF_BASE_EMBEDDED_H

typedef struct wgf_embedded_file {
    const char *name; // its path under src. NULL ends a table
    const char *text;
} wgf_embedded_file;

#endif
