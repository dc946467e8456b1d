#include "formats/file.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

wgf_status wgf_path(char path[PATH_MAX], wgf_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX ? WGF_OK
                                            : wgf_fail(error, WGF_INVALID, "%.100s...: the path is too long", path);
}

bool wgf_is_inner_path(const char *name) {
    if (name[0] == '/' || strpbrk(name, "\\:")) return false;
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char)*at)) return false;
    for (const char *part = name; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0) return false;
        part += length;
    }
    return true;
}

bool wgf_is_file(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

bool wgf_is_folder(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

wgf_status wgf_make_parents(char *path, wgf_error *error) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        int failure = mkdir(path, 0777) == 0 ? 0 : errno;
        if (failure && !wgf_is_folder(path))
            return wgf_fail(error, WGF_FAILED, "%s: cannot be made: %s", path, strerror(failure));
        *slash = '/';
    }
    return WGF_OK;
}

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
