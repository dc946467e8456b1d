#include "formats/path.h"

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
