#include "formats/cache_folder.h"

#include "base/array.h"
#include "formats/path.h"

#include <stdlib.h>

wgf_status wgf_cache_path(const char *member, char path[PATH_MAX], wgf_error *error) {
    static const struct {
        const char *variable, *rest;
    } places[] = {{"WGFLASH_CACHE", ""}, {"XDG_CACHE_HOME", "/wgflash"}, {"HOME", "/.cache/wgflash"}};
    for (size_t i = 0; i < WGF_COUNT(places); i++) {
        const char *base = getenv(places[i].variable);
        if (base && *base) return wgf_path(path, error, "%s%s/%s", base, places[i].rest, member);
    }
    return wgf_fail(error, WGF_INVALID, "there is no cache folder; set HOME or WGFLASH_CACHE");
}
