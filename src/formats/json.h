// JSON files, through Jansson.
#ifndef WGF_FORMATS_JSON_H
#define WGF_FORMATS_JSON_H

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>

// Reads a file of at most 64 MiB, in any encoding of encoding.h. The sentence names the path, line and column.
// Release *root with json_decref; it is NULL after a failure.
wgf_status wgf_json_load(const char *path, json_t **root, wgf_error *error);

#endif
