// The folder is walked, and what it holds is looked up in the listing. No name from the listing is ever opened.
#include "formats/package/verify.h"

#include "base/array.h"
#include "formats/file.h"
#include "formats/json.h"
#include "formats/package/digests.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_DEPTH = 8, MOST_ENTRIES = 100000, MOST_GIB = 4 };

const char *const wgf_file_state_names[] = {"intact", "changed", "missing", "unlisted"};

typedef struct walk {
    const char *folder;
    char blobs[PATH_MAX]; // where links may lead, with its final slash; empty outside a Hugging Face cache
    json_t *unmet;        // the digests of files that have not turned up yet; null for one that only a variant names
    uint64_t entries, bytes;
    wgf_package_report *report;
    wgf_error *error;
} walk;

bool wgf_package_ignores(const char *name) {
    return strcmp(name, ".git") == 0 || strcmp(name, ".gitattributes") == 0 || strcmp(name, ".cache/huggingface") == 0;
}

// ---- Links

// A cache keeps a revision in REPOSITORY/snapshots/REVISION, as links to the files in REPOSITORY/blobs.
static void find_blobs(walk *w) {
    if (!realpath(w->folder, w->blobs)) w->blobs[0] = '\0';
    char *snapshots = NULL;
    for (char *at = w->blobs; (at = strstr(at, "/snapshots/")); at++)
        snapshots = at;
    const char *ending = snapshots ? "/blobs/" : "";
    memcpy(snapshots ? snapshots : w->blobs, ending, strlen(ending) + 1);
}

// Makes `path` that of a regular file, or says why it cannot be.
static const char *reach_file(const walk *w, char path[PATH_MAX], struct stat *about) {
    if (S_ISLNK(about->st_mode)) {
        char target[PATH_MAX];
        size_t length = strlen(w->blobs);
        bool is_blob = length > 0 && realpath(path, target) && strncmp(target, w->blobs, length) == 0;
        if (!is_blob || lstat(target, about) != 0) return "it is a symbolic link, which is not followed";
        memcpy(path, target, strlen(target) + 1);
    }
    return S_ISREG(about->st_mode) ? NULL : "it is not a regular file";
}

// ---- The listing

// Each file has one spelling: no part of it is empty or a dot.
static bool is_package_name(const char *name) {
    for (size_t depth = 0; depth <= MOST_DEPTH; depth++) {
        size_t length = strcspn(name, "/");
        if (length == 0 || (length == 1 && name[0] == '.')) return false;
        if (name[length] == '\0') return true;
        name += length + 1;
    }
    return false;
}

static wgf_status expect_file(walk *w, const char *name, json_t *digest) {
    if (!wgf_is_inner_path(name) || !is_package_name(name)) {
        return wgf_fail(w->error, WGF_INVALID,
                        "it names the file \"%.200s\", but a name must be a plain path inside the package's folder, "
                        "at most %d folders deep",
                        name, MOST_DEPTH);
    }
    bool is_kept = json_object_get(w->unmet, name) || json_object_set(w->unmet, name, digest) == 0;
    return is_kept ? WGF_OK : wgf_fail_memory(w->error);
}

static wgf_status read_digests(walk *w) {
    json_t *digest = json_object_get(w->report->metadata, "digest"), *files = json_object_get(digest, "files");
    if (json_object_size(files) == 0)
        return wgf_json_refuse("digest.files", files, "an object that gives each file its digest", w->error);
    json_t *algorithm = json_object_get(digest, "algorithm"), *value = NULL;
    if (!json_is_string(algorithm) || strcmp(json_string_value(algorithm), "sha256") != 0)
        return wgf_json_refuse("digest.algorithm", algorithm, "\"sha256\"", w->error);
    const char *name = NULL;
    json_object_foreach(files, name, value) {
        WGF_TRY(expect_file(w, name, value));
        if (!json_is_string(value) || !wgf_is_sha256(json_string_value(value)))
            return wgf_json_refuse(name, value, "a SHA-256 in padded base64", w->error);
    }
    return WGF_OK;
}

static wgf_status read_variants(walk *w) {
    json_t *variants = json_object_get(json_object_get(w->report->metadata, "webgpu"), "variants"), *templates = NULL;
    if (!wgf_json_is_absent(variants) && !json_is_object(variants))
        return wgf_json_refuse("webgpu.variants", variants, "an object", w->error);
    const char *variant = NULL;
    json_object_foreach(variants, variant, templates) {
        bool is_list = json_is_array(templates);
        for (size_t i = 0; is_list && i < json_array_size(templates); i++) {
            const char *name = json_string_value(json_array_get(templates, i));
            is_list = name != NULL;
            if (name) WGF_TRY(expect_file(w, name, json_null()));
        }
        if (!is_list) return wgf_json_refuse(variant, templates, "a list of file names", w->error);
    }
    return WGF_OK;
}

static wgf_status read_listing(walk *w) {
    char path[PATH_MAX];
    struct stat about;
    WGF_TRY(wgf_path(path, w->error, "%s/" WGF_PACKAGE_METADATA, w->folder));
    const char *fault = lstat(path, &about) == 0 ? reach_file(w, path, &about) : strerror(errno);
    if (fault) return wgf_fail(w->error, WGF_INVALID, "%s: cannot be read: %s", path, fault);
    WGF_TRY(wgf_json_load(path, &w->report->metadata, w->error));
    WGF_TRY(wgf_blame(path, read_digests(w), w->error));
    return wgf_blame(path, read_variants(w), w->error);
}

// ---- The folder

static wgf_status note(walk *w, const char *name, wgf_file_state state, const char *remark) {
    wgf_package_report *report = w->report;
    const char *kept = wgf_arena_copy(&report->arena, name, strlen(name));
    if (!kept || !WGF_RESERVE(report->files, report->capacity, report->count + 1)) return wgf_fail_memory(w->error);
    report->files[report->count++] = (wgf_package_file){kept, state, remark};
    report->totals[state]++;
    json_object_del(w->unmet, kept);
    return WGF_OK;
}

static wgf_status compare_file(walk *w, const char *name, char path[PATH_MAX], struct stat *about, const char *wanted) {
    const char *remark = reach_file(w, path, about);
    if (remark) return note(w, name, WGF_FILE_CHANGED, remark);
    w->bytes += (uint64_t)about->st_size;
    if (w->bytes > (uint64_t)MOST_GIB << 30)
        return wgf_fail(w->error, WGF_INVALID, "%s: it takes the package past the limit of %d GiB", path, MOST_GIB);
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return wgf_fail(w->error, WGF_INVALID, "%s: cannot be read: %s", path, strerror(errno));
    wgf_sha256 found;
    wgf_status status = wgf_sha256_of_file(descriptor, (uint64_t)about->st_size, &found, w->error);
    close(descriptor);
    WGF_TRY(wgf_blame(path, status, w->error));
    return note(w, name, strcmp(found.text, wanted) == 0 ? WGF_FILE_INTACT : WGF_FILE_CHANGED, NULL);
}

static wgf_status visit_folder(walk *w, const char *path, uint32_t depth);

static wgf_status visit_entry(walk *w, const char *parent, const char *entry, uint32_t depth) {
    if (++w->entries > MOST_ENTRIES)
        return wgf_fail(w->error, WGF_INVALID, "%s: it holds more than %d files and folders", w->folder, MOST_ENTRIES);
    char path[PATH_MAX];
    struct stat about;
    WGF_TRY(wgf_path(path, w->error, "%s/%s", parent, entry));
    wgf_text inner = {0}; // following a link changes `path`
    wgf_text_printf(&inner, "%s", path + strlen(w->folder) + 1);
    const char *name = wgf_text_string(&inner), *digest = json_string_value(json_object_get(w->unmet, name));
    wgf_status status = WGF_OK;
    if (lstat(path, &about) != 0) {
        status = wgf_fail(w->error, WGF_INVALID, "%s: cannot be read: %s", path, strerror(errno));
    } else if (digest) {
        status = compare_file(w, name, path, &about, digest);
    } else if (strcmp(name, WGF_PACKAGE_METADATA) == 0 || wgf_package_ignores(name)) {
        status = WGF_OK;
    } else if (S_ISDIR(about.st_mode) && depth < MOST_DEPTH) {
        status = visit_folder(w, path, depth + 1);
    } else {
        status = note(w, name, WGF_FILE_UNLISTED, S_ISDIR(about.st_mode) ? "it is a folder, too deep to enter" : NULL);
    }
    wgf_text_free(&inner);
    return status;
}

static wgf_status visit_folder(walk *w, const char *path, uint32_t depth) {
    DIR *listing = opendir(path);
    if (!listing) return wgf_fail(w->error, WGF_INVALID, "%s: cannot be read: %s", path, strerror(errno));
    wgf_status status = WGF_OK;
    for (const struct dirent *entry = NULL; status == WGF_OK && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit_entry(w, path, entry->d_name, depth);
    }
    closedir(listing);
    return status;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const wgf_package_file *)a)->name, ((const wgf_package_file *)b)->name);
}

static wgf_status compare_folder(walk *w) {
    if (!wgf_is_folder(w->folder)) return wgf_fail(w->error, WGF_INVALID, "%s: there is no such folder", w->folder);
    find_blobs(w);
    WGF_TRY(read_listing(w));
    WGF_TRY(visit_folder(w, w->folder, 0));
    for (void *left = NULL; (left = json_object_iter(w->unmet));) {
        const char *remark = json_is_null(json_object_iter_value(left)) ? "a variant names it" : NULL;
        WGF_TRY(note(w, json_object_iter_key(left), WGF_FILE_MISSING, remark));
    }
    qsort(w->report->files, w->report->count, sizeof *w->report->files, by_name);
    return WGF_OK;
}

wgf_status wgf_package_verify(const char *folder, wgf_package_report *report, wgf_error *error) {
    *report = (wgf_package_report){0};
    walk w = {.folder = folder, .unmet = json_object(), .report = report, .error = error};
    wgf_status status = w.unmet ? compare_folder(&w) : wgf_fail_memory(error);
    json_decref(w.unmet);
    return status;
}

void wgf_package_report_free(wgf_package_report *report) {
    json_decref(report->metadata);
    free(report->files);
    wgf_arena_free(&report->arena);
    *report = (wgf_package_report){0};
}
