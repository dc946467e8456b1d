// The user's cache folder.
#ifndef WGF_FORMATS_CACHE_FOLDER_H
#define WGF_FORMATS_CACHE_FOLDER_H

#include "base/error.h"

#include <limits.h>

// The path of `member` in $WGFLASH_CACHE, or else in wgflash's folder among the user's caches. Nothing is made.
wgf_status wgf_cache_path(const char *member, char path[PATH_MAX], wgf_error *error);

#endif
