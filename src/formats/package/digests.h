// The digests of a kernel package: SHA-256 in padded base64, by OpenSSL.
#ifndef WGF_FORMATS_PACKAGE_DIGESTS_H
#define WGF_FORMATS_PACKAGE_DIGESTS_H

#include "base/error.h"

#include <stdbool.h>

enum { WGF_SHA256_LETTERS = 44 };

typedef struct wgf_sha256 {
    char text[WGF_SHA256_LETTERS + 1];
} wgf_sha256;

wgf_status wgf_sha256_of_bytes(const void *bytes, size_t length, wgf_sha256 *digest, wgf_error *error);

// Reads at most `size` bytes, so that a file that keeps growing cannot hold it. A read error is WGF_INVALID.
wgf_status wgf_sha256_of_file(int descriptor, uint64_t size, wgf_sha256 *digest, wgf_error *error);

bool wgf_is_sha256(const char *text);

#endif
