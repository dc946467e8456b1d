// Gathering a kernel package's files in memory, and putting them in a folder.
#ifndef WGF_FORMATS_PACKAGE_PACKAGE_H
#define WGF_FORMATS_PACKAGE_PACKAGE_H

#include "base/text.h"

#include <jansson.h>

#define WGF_PACKAGE_MANIFEST "manifest.json"
#define WGF_PACKAGE_FORMAT "wgflash-kernel-package"

// Start from {0}. Lack of memory is remembered, and reported by the functions that take an error.
typedef struct wgf_package {
    json_t *files; // each file's bytes as a string, by name
    bool failed;
} wgf_package;

void wgf_package_add(wgf_package *package, const char *name, const void *bytes, size_t length);

// These two free what they are given.
void wgf_package_add_text(wgf_package *package, const char *name, wgf_text *text);
void wgf_package_add_json(wgf_package *package, const char *name, json_t *root);

// The `digest` of a metadata.json, for the files added so far; NULL after a failure.
json_t *wgf_package_digest(const wgf_package *package, wgf_error *error);

// Makes the folder if need be. It may hold an untouched export of the operator `op`, which is replaced. Anything else
// is refused unless `force`, and then stays unless a new file has its name. A failure leaves the folder as it was.
// Files appear in the order of their adding, so add metadata.json last.
wgf_status wgf_package_write(const wgf_package *package, const char *op, const char *folder, bool force,
                             wgf_error *error);

void wgf_package_free(wgf_package *package);

#endif
