// A model of the Hugging Face hub, in the cache that huggingface_hub keeps:
//
//     models--OWNER--NAME/refs/main               the commit in use
//                         blobs/ETAG              a file's bytes
//                         snapshots/COMMIT/FILE   a link to its blob
//                         .no_exist/COMMIT/FILE   a note that the commit has no such file
//
// What the cache holds is used without asking the hub. Each entry appears in one step, so runs need no locks.
#ifndef WGF_FORMATS_HUB_HUB_H
#define WGF_FORMATS_HUB_HUB_H

#include "base/error.h"

#include <stdbool.h>

typedef struct wgf_hub wgf_hub;

// Whether `name` has the form of a model's: NAME or OWNER/NAME.
bool wgf_hub_is_name(const char *name);

// `name` must last as long as the result. Close *hub even after a failure.
wgf_status wgf_hub_open(const char *name, wgf_hub **hub, wgf_error *error);
void wgf_hub_close(wgf_hub *hub);

// The folder in which files appear.
const char *wgf_hub_snapshot(const wgf_hub *hub);

// Brings `file`, an inner path, into that folder if the model has it. For an `optional` file, the cache remembers that
// it has not; and if the hub cannot be asked, there is a warning on standard error in place of a failure.
wgf_status wgf_hub_fetch(wgf_hub *hub, const char *file, bool optional, wgf_error *error);

#endif
