#include "base/sized.h"

#include <inttypes.h>
#include <string.h>

// No struct comes near this size, so a greater one is garbage, and must not be read to its end.
enum { MAX_SIZE = 4096 };

wgf_status wgf_read_sized(void *known, size_t known_size, const void *given, const char *what, wgf_error *error) {
    if (!given) return wgf_fail(error, WGF_INVALID, "%s: the pointer is NULL", what);
    uint32_t size = 0;
    memcpy(&size, given, sizeof size);
    if (size < 2 * sizeof size || size > MAX_SIZE || size % sizeof size != 0) {
        return wgf_fail(error, WGF_INVALID, "%s: size is %" PRIu32 "; build the struct with its macro", what, size);
    }
    for (size_t i = known_size; i < size; i++) {
        if (((const unsigned char *)given)[i] != 0) {
            return wgf_fail(error, WGF_UNSUPPORTED, "%s: the field at byte %zu is set, but is newer than wgflash %s",
                            what, i, WGF_VERSION);
        }
    }
    memset(known, 0, known_size);
    memcpy(known, given, size < known_size ? size : known_size);
    return WGF_OK;
}
