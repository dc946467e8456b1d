// Reading the public structs that open with their size, from callers built against any version.
#ifndef WGF_BASE_SIZED_H
#define WGF_BASE_SIZED_H

#include "base/error.h"

// Copies `given` into `known`. A shorter struct is extended with zeros; a longer one is refused unless the part
// unknown to this version is zero. `what` names the struct in the sentence.
wgf_status wgf_read_sized(void *known, size_t known_size, const void *given, const char *what, wgf_error *error);

#endif
