// The runtime calls these from its own threads, and other programs share the folder. So a file appears whole, by a
// rename, and is never changed; and its digest is checked, since a driver may crash on a damaged pipeline.
#include "formats/pipeline_cache.h"

#include "base/array.h"
#include "base/digest.h"
#include "formats/cache_folder.h"
#include "formats/path.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// The folder is cut down to FOLDER_BYTES at a program's first store, and after each TRIM_EVERY bytes.
enum { FOLDER_BYTES = 256 << 20, TRIM_EVERY = 16 << 20, NAME_ROOM = 48 };

// Static, since a compilation that is under way may end after its context has.
static char folder[PATH_MAX];
static atomic_uint_fast64_t stored_bytes;

// ---- Files: the digest of the key and the value, and then the value

static uint64_t digest_of(const void *key, size_t key_size, const void *value, size_t value_size) {
    return wgf_digest_bytes(wgf_digest_bytes(1, key, key_size), value, value_size);
}

static void path_of(const void *key, size_t key_size, char path[PATH_MAX + NAME_ROOM]) {
    snprintf(path, PATH_MAX + NAME_ROOM, "%s%016" PRIx64 ".pipeline", folder, wgf_digest_bytes(0, key, key_size));
}

static size_t load(const void *key, size_t key_size, void *value, size_t room, void *unused) {
    (void)unused;
    char path[PATH_MAX + NAME_ROOM];
    path_of(key, key_size, path);
    struct stat about;
    uint64_t digest = 0;
    if (stat(path, &about) != 0 || about.st_size <= (off_t)sizeof digest || about.st_size > FOLDER_BYTES) return 0;
    size_t size = (size_t)about.st_size - sizeof digest;
    if (room < size) return size;

    FILE *file = fopen(path, "rb");
    if (!file) return 0;
    bool is_sound = fread(&digest, sizeof digest, 1, file) == 1 && fread(value, size, 1, file) == 1 &&
                    digest == digest_of(key, key_size, value, size);
    futimens(fileno(file), NULL); // what is in use is trimmed last
    fclose(file);
    return is_sound ? size : 0;
}

// ---- Trimming

typedef struct entry {
    char name[NAME_ROOM];
    time_t used;
    off_t bytes;
} entry;

static int newest_first(const void *a, const void *b) {
    time_t first = ((const entry *)a)->used, second = ((const entry *)b)->used;
    return (first < second) - (first > second);
}

// The drafts of killed programs count too, and go in their turn.
static void trim(void) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    int descriptor = dirfd(listing);
    entry *entries = NULL;
    size_t count = 0, capacity = 0;
    for (const struct dirent *found = readdir(listing); found && descriptor >= 0; found = readdir(listing)) {
        struct stat about;
        if (strlen(found->d_name) >= NAME_ROOM || fnmatch("*.pipeline*", found->d_name, 0) != 0) continue;
        if (fstatat(descriptor, found->d_name, &about, 0) != 0 || !WGF_RESERVE(entries, capacity, count + 1)) continue;
        entries[count] = (entry){.used = about.st_mtime, .bytes = about.st_size};
        memcpy(entries[count++].name, found->d_name, strlen(found->d_name));
    }
    if (count > 0) qsort(entries, count, sizeof *entries, newest_first);
    off_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += entries[i].bytes;
        if (total > FOLDER_BYTES) unlinkat(descriptor, entries[i].name, 0);
    }
    free(entries);
    closedir(listing);
}

// ---- Storing

static void store(const void *key, size_t key_size, const void *value, size_t size, void *unused) {
    (void)unused;
    char path[PATH_MAX + NAME_ROOM], draft[sizeof path + 8];
    path_of(key, key_size, path);
    snprintf(draft, sizeof draft, "%s-XXXXXX", path);
    uint64_t before = atomic_fetch_add(&stored_bytes, size);
    if (before == 0 || before / TRIM_EVERY != (before + size) / TRIM_EVERY) trim();

    int file = wgf_make_parents(draft, &(wgf_error){0}) == WGF_OK ? mkstemp(draft) : -1;
    if (file < 0) return;
    uint64_t digest = digest_of(key, key_size, value, size);
    bool is_whole = write(file, &digest, sizeof digest) == sizeof digest && write(file, value, size) == (ssize_t)size;
    if (close(file) != 0 || !is_whole || rename(draft, path) != 0) unlink(draft);
}

void wgf_keep_pipelines(wgf_open_options *options) {
    if (!folder[0] && wgf_cache_path("pipelines/", folder, &(wgf_error){0}) != WGF_OK) {
        folder[0] = '\0';
        return;
    }
    signal(SIGXFSZ, SIG_IGN); // past a limit on file sizes, a write then fails as on a full disk
    options->load_pipeline = load;
    options->store_pipeline = store;
}
