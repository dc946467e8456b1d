#include "lab/files/tuning_file.h"

#include "formats/file.h"
#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// The limit is for the bytes on disk, which may be UTF-32.
wgf_status lab_tuning_read(const char *path, wgf_text *text, wgf_error *error) {
    return wgf_file_read_text(path, 4 * (size_t)WGF_MAX_TUNING_BYTES, text, error);
}

static wgf_status make_folder(const char *path, wgf_error *error) {
    char parents[PATH_MAX];
    if (!*path) return wgf_fail(error, WGF_INVALID, "the path of the tuning file is empty");
    WGF_TRY(wgf_path(parents, error, "%s", path));
    return wgf_make_parents(parents, error);
}

// A device or a pipe is only written to.
static bool is_special(const char *path) {
    return access(path, F_OK) == 0 && !wgf_is_file(path) && !wgf_is_folder(path);
}

wgf_status lab_tuning_prepare(const char *path, wgf_error *error) {
    WGF_TRY(make_folder(path, error));
    wgf_output *trial = NULL;
    wgf_status status = is_special(path) ? WGF_OK : wgf_output_open(path, &trial, error);
    wgf_output_close(trial);
    return status;
}

// Makes the file if need be, for an empty one is sound. Whoever held the lock may have replaced the file, whose lock is
// then taken anew. Where there are no locks, the write is still atomic.
static wgf_status lock_file(const char *path, int *lock, wgf_error *error) {
    for (;; close(*lock)) {
        *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
        if (*lock < 0) return wgf_fail(error, WGF_FAILED, "%s: cannot be written: %s", path, strerror(errno));
        while (flock(*lock, LOCK_EX) != 0) {
            if (errno != EINTR) return WGF_OK;
        }
        struct stat held, named;
        if (fstat(*lock, &held) != 0 || (stat(path, &named) == 0 && named.st_ino == held.st_ino)) return WGF_OK;
    }
}

// `error` comes with the reason. A link is not moved: it may be one of the system's, as /dev/stdout is.
static wgf_status set_aside(const char *path, wgf_error *warning, wgf_error *error) {
    struct stat about;
    if (lstat(path, &about) == 0 && S_ISLNK(about.st_mode)) return error->status;
    char kept[PATH_MAX];
    unsigned number = 0;
    do {
        WGF_TRY(wgf_path(kept, error, "%s.kept-%u", path, ++number));
    } while (access(kept, F_OK) == 0);
    if (rename(path, kept) != 0) return wgf_fail(error, WGF_FAILED, "%s: cannot be moved: %s", path, strerror(errno));
    wgf_error_set(warning, WGF_INVALID, "%s; it is now %s", error->message, kept);
    return WGF_OK;
}

// Gives WGF_PENDING if it has only set the file aside: another tuner may start the next one.
static wgf_status save_once(const char *path, const wgf_adapter *adapter, wgf_span found, wgf_error *warning,
                            wgf_error *error) {
    int lock = -1;
    if (!is_special(path)) WGF_TRY(lock_file(path, &lock, error));
    wgf_text text = {0};
    wgf_status status = lock < 0 ? WGF_OK : lab_tuning_read(path, &text, error);
    if (status == WGF_OK)
        status = wgf_blame(path, wgf_tuning_merge(&text, found, adapter, WGF_FIT_ARCHITECTURE, error), error);
    if (status == WGF_OK) {
        status = wgf_file_write(path, text.data, text.length, error);
    } else if (status != WGF_OUT_OF_MEMORY && lock >= 0 && lseek(lock, 0, SEEK_END) > 0) {
        status = set_aside(path, warning, error);
        if (status == WGF_OK) status = WGF_PENDING;
    }
    wgf_text_free(&text);
    if (lock >= 0) close(lock);
    return status;
}

wgf_status lab_tuning_save(const char *path, const wgf_adapter *adapter, wgf_span found, wgf_error *warning,
                           wgf_error *error) {
    WGF_TRY(wgf_tuning_open(found, &(wgf_span){0}, error));
    WGF_TRY(make_folder(path, error));
    wgf_status status = WGF_PENDING;
    while (status == WGF_PENDING)
        status = save_once(path, adapter, found, warning, error);
    return status;
}
