#include "formats/output.h"

#include "base/array.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Where the bytes go until the commit. A file with no name vanishes however the process ends, but not every system
// has those; a named draft is removed by a signal handler.
typedef enum draft_kind { DIRECT, UNNAMED, NAMED } draft_kind;

struct wgf_output {
    FILE *file;
    draft_kind kind;
    wgf_output *next;
    char given[PATH_MAX], target[PATH_MAX], folder[PATH_MAX], draft[PATH_MAX + 64];
};

static wgf_output *volatile open_outputs;

static void remove_drafts_and_end(int number) {
    for (const wgf_output *output = open_outputs; output; output = output->next)
        if (output->kind == NAMED) unlink(output->draft);
    signal(number, SIG_DFL);
    raise(number);
}

static void watch_signals(void) {
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < WGF_COUNT(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            signal(fatal[i], remove_drafts_and_end);
    }
}

static void choose_names(wgf_output *output) {
    static unsigned drafts;
    // Through a symbolic link, it is the file that is replaced, not the link.
    if (!realpath(output->given, output->target)) memcpy(output->target, output->given, sizeof output->target);
    const char *slash = strrchr(output->target, '/');
    snprintf(output->folder, sizeof output->folder, "%.*s", slash ? (int)(slash + 1 - output->target) : 2,
             slash ? output->target : "./");
    do {
        snprintf(output->draft, sizeof output->draft, "%s.wgflash-%ld-%u.incomplete", output->folder, (long)getpid(),
                 drafts++);
    } while (access(output->draft, F_OK) == 0);
}

static int open_draft(wgf_output *output) {
    choose_names(output);
#ifdef O_TMPFILE
    int unnamed =
        access("/proc/self/fd", F_OK) == 0 ? open(output->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    output->kind = UNNAMED;
    if (unnamed >= 0) return unnamed;
#endif
    watch_signals();
    output->kind = NAMED;
    return open(output->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

static int open_descriptor(wgf_output *output) {
    struct stat old;
    if (stat(output->given, &old) != 0) return errno == ENOENT && output->given[0] ? open_draft(output) : -1;
    if (!S_ISREG(old.st_mode)) return open(output->given, O_WRONLY | O_CLOEXEC);
    int descriptor = access(output->given, W_OK) == 0 ? open_draft(output) : -1;
    if (descriptor >= 0) fchmod(descriptor, old.st_mode & 0777);
    return descriptor;
}

wgf_status wgf_output_open(const char *path, wgf_output **output, wgf_error *error) {
    *output = NULL;
    if (strlen(path) >= PATH_MAX) return wgf_fail(error, WGF_INVALID, "%.100s...: the path is too long", path);
    wgf_output *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    snprintf(made->given, sizeof made->given, "%s", path);
    made->next = open_outputs;
    open_outputs = made;
    signal(SIGXFSZ, SIG_IGN); // past a limit on file sizes, a write then fails as on a full disk
    int descriptor = open_descriptor(made);
    made->file = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
    if (!made->file) {
        wgf_error_set(error, WGF_INVALID, "%s: cannot be written: %s", path, strerror(errno));
        if (descriptor >= 0) close(descriptor);
        wgf_output_close(made);
        return WGF_INVALID;
    }
    *output = made;
    return WGF_OK;
}

static wgf_status outcome(const wgf_output *output, bool done, wgf_error *error) {
    return done ? WGF_OK : wgf_fail(error, WGF_FAILED, "%s: cannot be written: %s", output->given, strerror(errno));
}

wgf_status wgf_output_write(wgf_output *output, const void *bytes, size_t length, wgf_error *error) {
    return outcome(output, length == 0 || fwrite(bytes, 1, length, output->file) == length, error);
}

wgf_status wgf_output_rewind(wgf_output *output, wgf_error *error) {
    return outcome(output, fseek(output->file, 0, SEEK_SET) == 0, error);
}

wgf_status wgf_output_commit(wgf_output *output, wgf_error *error) {
    WGF_TRY(outcome(output, fflush(output->file) == 0, error));
    if (output->kind == DIRECT) return WGF_OK;
    WGF_TRY(outcome(output, fsync(fileno(output->file)) == 0, error));
    if (output->kind == UNNAMED) {
        // A link cannot replace a file, so the draft takes a name first.
        char self[64];
        snprintf(self, sizeof self, "/proc/self/fd/%d", fileno(output->file));
        watch_signals();
        output->kind = NAMED;
        WGF_TRY(outcome(output, linkat(AT_FDCWD, self, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW) == 0, error));
    }
    WGF_TRY(outcome(output, rename(output->draft, output->target) == 0, error));
    output->kind = DIRECT;
    // The new name must outlast a power cut too. Some file systems cannot sync a folder, which is no failure.
    int folder = open(output->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return WGF_OK;
    fsync(folder);
    close(folder);
    return WGF_OK;
}

void wgf_output_close(wgf_output *output) {
    if (!output) return;
    if (output->file) fclose(output->file);
    if (output->kind == NAMED) unlink(output->draft);
    wgf_output *volatile *link = &open_outputs;
    while (*link != output)
        link = &(*link)->next;
    *link = output->next;
    free(output);
}

wgf_status wgf_file_write(const char *path, const void *bytes, size_t length, wgf_error *error) {
    wgf_output *output = NULL;
    wgf_status status = wgf_output_open(path, &output, error);
    if (status == WGF_OK) status = wgf_output_write(output, bytes, length, error);
    if (status == WGF_OK) status = wgf_output_commit(output, error);
    wgf_output_close(output);
    return status;
}

void wgf_output_sweep(const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    int descriptor = dirfd(listing);
    for (const struct dirent *entry = readdir(listing); entry && descriptor >= 0; entry = readdir(listing))
        if (fnmatch(".wgflash-*-*.incomplete", entry->d_name, 0) == 0) unlinkat(descriptor, entry->d_name, 0);
    closedir(listing);
}
