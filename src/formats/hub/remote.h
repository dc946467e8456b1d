// The Hugging Face hub's protocol: what a file of a model is, and its bytes.
#ifndef WGF_FORMATS_HUB_REMOTE_H
#define WGF_FORMATS_HUB_REMOTE_H

#include "formats/hub/environment.h"
#include "formats/hub/http.h"

enum { WGF_HASH_BYTES = 128 };

typedef struct wgf_remote {
    const wgf_hub_environment *environment;
    const char *model;
    wgf_http *http; // opened by the first request; close it at the end
} wgf_remote;

typedef struct wgf_remote_file {
    bool exists;
    char commit[WGF_HASH_BYTES], etag[WGF_HASH_BYTES]; // both pass wgf_is_hash
    uint64_t size;
} wgf_remote_file;

// Whether a commit or an ETag is safe to use as the name of a file.
bool wgf_is_hash(const char *text);

// WGF_FAILED if the hub cannot be reached; WGF_INVALID if it refuses, or must not be asked.
wgf_status wgf_remote_describe(wgf_remote *remote, const char *revision, const char *name, wgf_remote_file *file,
                               wgf_error *error);

// Leaves the whole file at `path`, or nothing.
wgf_status wgf_remote_download(wgf_remote *remote, const char *name, const wgf_remote_file *file, const char *path,
                               wgf_error *error);

#endif
