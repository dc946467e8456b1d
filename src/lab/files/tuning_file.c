#include "lab/files/tuning_file.h"

#include "formats/file.h"
#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

// The limit is for the bytes on disk, which may be UTF-32.
wgf_status lab_tuning_read(const char *path, wgf_text *text, wgf_error *error) {
    return wgf_file_read_text(path, 4 * (size_t)WGF_MAX_TUNING_BYTES, text, error);
}

// The folder is locked, since the file is replaced. Where it cannot be, the write is still atomic.
static int lock_folder(const char *path) {
    char folder[PATH_MAX];
    if (!realpath(path, folder)) snprintf(folder, sizeof folder, "%s", path);
    char *slash = strrchr(folder, '/');
    if (slash) slash[1] = '\0';
    int descriptor = open(slash ? folder : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    while (descriptor >= 0 && flock(descriptor, LOCK_EX) != 0 && errno == EINTR) {
    }
    return descriptor;
}

// `error` comes with the reason.
static wgf_status set_aside(const char *path, wgf_error *warning, wgf_error *error) {
    char kept[PATH_MAX];
    unsigned number = 0;
    do {
        WGF_TRY(wgf_path(kept, error, "%s.kept-%u", path, ++number));
    } while (access(kept, F_OK) == 0);
    if (rename(path, kept) != 0) return wgf_fail(error, WGF_FAILED, "%s: cannot be moved: %s", path, strerror(errno));
    wgf_error_set(warning, WGF_INVALID, "%s; it is now %s", error->message, kept);
    return WGF_OK;
}

static wgf_status merge_into(const char *path, const wgf_adapter *adapter, wgf_span found, wgf_text *text,
                             wgf_error *warning, wgf_error *error) {
    if (wgf_is_file(path)) {
        wgf_status status = lab_tuning_read(path, text, error);
        if (status == WGF_OK) status = wgf_blame(path, wgf_tuning_merge(text, found, adapter, error), error);
        if (status == WGF_OK || status == WGF_OUT_OF_MEMORY) return status;
        WGF_TRY(set_aside(path, warning, error));
        wgf_text_free(text);
    }
    return wgf_tuning_merge(text, found, adapter, error);
}

wgf_status lab_tuning_save(const char *path, const wgf_adapter *adapter, wgf_span found, wgf_error *warning,
                           wgf_error *error) {
    char parents[PATH_MAX];
    WGF_TRY(wgf_tuning_open(found, &(wgf_span){0}, error));
    if (!*path) return wgf_fail(error, WGF_INVALID, "the path of the tuning file is empty");
    WGF_TRY(wgf_path(parents, error, "%s", path));
    WGF_TRY(wgf_make_parents(parents, error));
    int lock = lock_folder(path);
    wgf_text text = {0};
    wgf_status status = merge_into(path, adapter, found, &text, warning, error);
    if (status == WGF_OK) status = wgf_file_write(path, text.data, text.length, error);
    wgf_text_free(&text);
    if (lock >= 0) close(lock);
    return status;
}
