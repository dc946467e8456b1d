// Comparing a kernel package's folder with its metadata.json. See docs/packages.md.
#ifndef WGF_FORMATS_PACKAGE_VERIFY_H
#define WGF_FORMATS_PACKAGE_VERIFY_H

#include "base/arena.h"
#include "base/error.h"

#include <jansson.h>

#define WGF_PACKAGE_METADATA "metadata.json"

typedef enum wgf_file_state {
    WGF_FILE_INTACT,
    WGF_FILE_CHANGED,
    WGF_FILE_MISSING,
    WGF_FILE_UNLISTED,
    WGF_FILE_STATES,
} wgf_file_state;

extern const char *const wgf_file_state_names[WGF_FILE_STATES];

typedef struct wgf_package_file {
    const char *name; // any bytes, if it is unlisted
    wgf_file_state state;
    const char *remark; // a clause, or NULL
} wgf_package_file;

typedef struct wgf_package_report {
    json_t *metadata;
    wgf_package_file *files; // in the order of their names
    size_t count, capacity;
    size_t totals[WGF_FILE_STATES];
    wgf_arena arena;
} wgf_package_report;

// WGF_OK if the folder could be compared, whatever came of that. Free the report even after a failure.
wgf_status wgf_package_verify(const char *folder, wgf_package_report *report, wgf_error *error);
void wgf_package_report_free(wgf_package_report *report);

// Whether a name within a package's folder is the bookkeeping of git or of Hugging Face's downloader.
bool wgf_package_ignores(const char *name);

#endif
