// The user's cache folder.
#ifndef WGF_CLI_CACHE_H
#define WGF_CLI_CACHE_H

#include "cli.h"

#include <limits.h>

// The path of `member` in $WGFLASH_CACHE, or else in wgflash's folder among the user's caches. Nothing is made.
wgf_status cli_cache_path(const char *member, char path[PATH_MAX], wgf_error *error);

#endif
