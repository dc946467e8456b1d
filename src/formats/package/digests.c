#include "formats/package/digests.h"

#include "base/sizes.h"

#include <errno.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

enum { HASH_BYTES = 32 };

static wgf_status spell(bool is_hashed, const unsigned char hash[HASH_BYTES], wgf_sha256 *digest, wgf_error *error) {
    if (!is_hashed) return wgf_fail(error, WGF_FAILED, "OpenSSL could not compute a SHA-256");
    EVP_EncodeBlock((unsigned char *)digest->text, hash, HASH_BYTES);
    return WGF_OK;
}

wgf_status wgf_sha256_of_bytes(const void *bytes, size_t length, wgf_sha256 *digest, wgf_error *error) {
    unsigned char hash[HASH_BYTES];
    return spell(EVP_Digest(bytes, length, hash, NULL, EVP_sha256(), NULL), hash, digest, error);
}

wgf_status wgf_sha256_of_file(int descriptor, uint64_t size, wgf_sha256 *digest, wgf_error *error) {
    unsigned char hash[HASH_BYTES], chunk[65536];
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_hashed = context && EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    ssize_t length = 0;
    for (; is_hashed && (length = read(descriptor, chunk, wgf_min(size, sizeof chunk))) > 0; size -= (uint64_t)length)
        is_hashed = EVP_DigestUpdate(context, chunk, (size_t)length);
    int failure = length < 0 ? errno : 0;
    is_hashed = is_hashed && EVP_DigestFinal_ex(context, hash, NULL);
    EVP_MD_CTX_free(context);
    if (failure) return wgf_fail(error, WGF_INVALID, "cannot be read: %s", strerror(failure));
    return spell(is_hashed, hash, digest, error);
}

bool wgf_is_sha256(const char *text) {
    size_t letters = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    return letters == WGF_SHA256_LETTERS - 1 && strcmp(text + letters, "=") == 0;
}
