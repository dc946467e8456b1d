#include "formats/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

wgf_status wgf_file_read(const char *path, size_t limit, wgf_text *bytes, wgf_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) return wgf_fail(error, WGF_INVALID, "%s: cannot be read: %s", path, strerror(errno));
    struct stat about;
    bool too_large = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode) && (uint64_t)about.st_size > limit;
    char chunk[16384];
    for (size_t total = 0; !too_large && !feof(file) && !ferror(file);) {
        size_t length = fread(chunk, 1, sizeof chunk, file);
        wgf_text_append(bytes, chunk, length);
        total += length;
        too_large = total > limit;
    }
    int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure) return wgf_fail(error, WGF_INVALID, "%s: cannot be read: %s", path, strerror(failure));
    if (too_large)
        return wgf_fail(error, WGF_INVALID, "%s: the file is larger than the limit of %zu bytes", path, limit);
    return bytes->failed ? wgf_fail_memory(error) : WGF_OK;
}

wgf_status wgf_file_read_text(const char *path, size_t limit, wgf_text *text, wgf_error *error) {
    return wgf_file_read_encoded(path, limit, text, &(wgf_encoding){0}, error);
}

wgf_status wgf_file_read_encoded(const char *path, size_t limit, wgf_text *text, wgf_encoding *encoding,
                                 wgf_error *error) {
    wgf_text bytes = {0};
    wgf_status status = wgf_file_read(path, limit, &bytes, error);
    if (status == WGF_OK) {
        const char *data = wgf_text_string(&bytes);
        *encoding = wgf_encoding_detect(data, bytes.length);
        wgf_encoding_decode(*encoding, data + encoding->mark, bytes.length - encoding->mark, true, text);
        if (text->failed) status = wgf_fail_memory(error);
    }
    wgf_text_free(&bytes);
    return status;
}
