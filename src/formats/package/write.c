// Putting a package in a folder. All files are written to a draft folder inside it, and only then moved out, with
// metadata.json last. The folder itself stays, since it may be a git checkout, a mount point or someone's shell's.
#include "formats/file.h"
#include "formats/json.h"
#include "formats/output.h"
#include "formats/package/package.h"
#include "formats/package/verify.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT ".wgflash-export.incomplete"

typedef struct target {
    const char *path;
    int descriptor;
    wgf_package_report earlier; // empty unless the folder holds an export of the same operator
    wgf_error *error;
} target;

static wgf_status fail_writing(const target *t, wgf_status status) {
    return wgf_fail(t->error, status, "%s: cannot be written: %s", t->path, strerror(errno));
}

static void remove_draft(const target *t) {
    int draft = openat(t->descriptor, DRAFT, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = draft >= 0 ? fdopendir(draft) : NULL;
    if (!listing) return;
    for (const struct dirent *entry = NULL; (entry = readdir(listing));)
        unlinkat(draft, entry->d_name, 0);
    closedir(listing);
    unlinkat(t->descriptor, DRAFT, AT_REMOVEDIR);
}

// ---- What the folder holds

static bool has_text(const json_t *object, const char *key, const char *wanted) {
    const char *text = json_string_value(json_object_get(object, key));
    return text && strcmp(text, wanted) == 0;
}

static void find_earlier_export(target *t, const char *op) {
    char path[PATH_MAX];
    json_t *manifest = NULL;
    wgf_error ignored;
    bool is_ours = wgf_path(path, &ignored, "%s/" WGF_PACKAGE_MANIFEST, t->path) == WGF_OK && wgf_is_file(path) &&
                   wgf_json_load(path, &manifest, &ignored) == WGF_OK &&
                   has_text(manifest, "format", WGF_PACKAGE_FORMAT) && has_text(manifest, "name", op);
    json_decref(manifest);
    if (is_ours && wgf_package_verify(t->path, &t->earlier, &ignored) != WGF_OK) wgf_package_report_free(&t->earlier);
}

// A digest does not show that a file is ours: whoever adds one to a package lists it, so that the package verifies.
static bool is_replaceable(const wgf_package_file *file) {
    static const char *const patterns[] = {"*.wgsl.jinja",    "shader-*.wgsl", "buffer-*.bin", "expected-*.bin",
                                           "tolerance-*.bin", "plan.json",     "test.json",    "bench.json",
                                           "manifest.json",   "README.md",     "LICENSE",      NULL};
    for (const char *const *pattern = patterns; file->state == WGF_FILE_INTACT && *pattern; pattern++) {
        if (fnmatch(*pattern, file->name, FNM_PATHNAME) == 0) return true;
    }
    return false;
}

static wgf_status refuse_file(const target *t, const char *name, const char *op) {
    return wgf_fail(t->error, WGF_INVALID,
                    "%s holds %s, which is not an untouched file of an export of %s; choose another folder, or give "
                    "--force to write there all the same",
                    t->path, name, op);
}

static wgf_status refuse_other_files(const target *t, const char *op) {
    for (size_t i = 0; i < t->earlier.count; i++) {
        const wgf_package_file *file = &t->earlier.files[i];
        if (file->state != WGF_FILE_MISSING && !is_replaceable(file)) return refuse_file(t, file->name, op);
    }
    if (t->earlier.metadata) return WGF_OK;
    DIR *listing = opendir(t->path);
    if (!listing) return fail_writing(t, WGF_INVALID);
    wgf_status status = WGF_OK;
    for (const struct dirent *entry = NULL; status == WGF_OK && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !wgf_package_ignores(name))
            status = refuse_file(t, name, op);
    }
    closedir(listing);
    return status;
}

// ---- Writing

static wgf_status write_draft(const target *t, const wgf_package *package) {
    if (mkdirat(t->descriptor, DRAFT, 0777) != 0) return fail_writing(t, WGF_INVALID);
    const char *name = NULL;
    json_t *bytes = NULL;
    json_object_foreach(package->files, name, bytes) {
        struct stat about;
        if (fstatat(t->descriptor, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(about.st_mode))
            return wgf_fail(t->error, WGF_INVALID, "%s/%s is a folder, where the package has a file", t->path, name);
        char path[PATH_MAX];
        WGF_TRY(wgf_path(path, t->error, "%s/" DRAFT "/%s", t->path, name));
        WGF_TRY(wgf_file_write(path, json_string_value(bytes), json_string_length(bytes), t->error));
    }
    return WGF_OK;
}

static wgf_status move_in(const target *t, const wgf_package *package) {
    unlinkat(t->descriptor, WGF_PACKAGE_METADATA, 0);
    for (size_t i = 0; i < t->earlier.count; i++) {
        if (is_replaceable(&t->earlier.files[i])) unlinkat(t->descriptor, t->earlier.files[i].name, 0);
    }
    const char *name = NULL;
    json_t *bytes = NULL;
    json_object_foreach(package->files, name, bytes) {
        char draft[PATH_MAX];
        WGF_TRY(wgf_path(draft, t->error, DRAFT "/%s", name));
        if (renameat(t->descriptor, draft, t->descriptor, name) != 0) return fail_writing(t, WGF_FAILED);
    }
    fsync(t->descriptor);
    return WGF_OK;
}

static wgf_status fill_folder(target *t, const wgf_package *package, const char *op, bool force) {
    // Exports to one folder take turns, so a draft that is there by now was left by one that was killed.
    flock(t->descriptor, LOCK_EX);
    remove_draft(t);
    find_earlier_export(t, op);
    if (!force) WGF_TRY(refuse_other_files(t, op));

    // Ctrl-C waits until the folder is whole again.
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    wgf_status status = write_draft(t, package);
    if (status == WGF_OK) status = move_in(t, package);
    remove_draft(t);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

wgf_status wgf_package_write(const wgf_package *package, const char *op, const char *folder, bool force,
                             wgf_error *error) {
    if (package->failed) return wgf_fail_memory(error);
    char inside[PATH_MAX];
    WGF_TRY(wgf_path(inside, error, "%s/", folder));
    bool is_new = !wgf_is_folder(folder);
    if (wgf_make_parents(inside, error) != WGF_OK) return wgf_fail(error, WGF_INVALID, "%s", error->message);
    target t = {.path = folder, .descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), .error = error};
    if (t.descriptor < 0) return fail_writing(&t, WGF_INVALID);
    wgf_status status = fill_folder(&t, package, op, force);
    if (status != WGF_OK && is_new) rmdir(folder);
    wgf_package_report_free(&t.earlier);
    close(t.descriptor);
    return status;
}
