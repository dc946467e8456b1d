#include "driver/system.h"

#include "base/array.h"

#include <dlfcn.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define LIBRARY_ENDING ".dylib"
#else
#define LIBRARY_ENDING ".so"
#endif

const char wgf_dawn_file[] = "libwebgpu_dawn" LIBRARY_ENDING, wgf_wgpu_file[] = "libwgpu_native" LIBRARY_ENDING;

// The folder of the file that holds this code: the shared library, or a module or program that has it built in.
static bool own_folder(char folder[PATH_MAX]) {
    static const char anchor = 0;
    Dl_info library = {0};
    if (!dladdr(&anchor, &library) || !library.dli_fname) return false;
    // For a program, dladdr only repeats argv[0].
    const char *name = strrchr(library.dli_fname, '/');
    bool is_library = strstr(library.dli_fname, "libwgflash") || (name && strstr(name, ".so"));
    if ((is_library || !realpath("/proc/self/exe", folder)) && !realpath(library.dli_fname, folder)) return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

// In a shared place such as /tmp, a stranger could have made the folder: load no code from it then.
static bool is_trusted(const char *path, const char *own) {
    struct stat found;
    struct stat ours;
    if (lstat(path, &found) != 0 || stat(own, &ours) != 0) return false;
    return found.st_uid == 0 || found.st_uid == geteuid() || found.st_uid == ours.st_uid;
}

bool wgf_system_find_bundled(const char *file, char *path, size_t room) {
    static const char *const parents[] = {"", "/" WGF_PROGRAM_TO_LIBDIR};
    char folder[PATH_MAX];
    if (!own_folder(folder)) return false;
    for (size_t i = 0; i < WGF_COUNT(parents); i++) {
        int length = snprintf(path, room, "%s%s/" WGF_RUNTIMES_FOLDER, folder, parents[i]);
        if (length < 0 || (size_t)length + 1 + strlen(file) >= room || !is_trusted(path, folder)) continue;
        snprintf(path + length, room - (size_t)length, "/%s", file);
        if (access(path, R_OK) == 0) return true;
    }
    return false;
}

static bool is_writable_folder(const char *path, struct stat *found) {
    return stat(path, found) == 0 && S_ISDIR(found->st_mode) && access(path, W_OK | X_OK) == 0;
}

// This lavapipe keeps a file in XDG_RUNTIME_DIR, or else in a folder of its own, and crashes if it cannot. That happens
// under a stale variable, and to the second of two processes that both set out to make the folder.
static wgf_status make_room_for_lavapipe(wgf_error *error) {
    struct stat found;
    const char *given = getenv("XDG_RUNTIME_DIR");
    if (given && is_writable_folder(given, &found)) return WGF_OK;
    char own[64];
    snprintf(own, sizeof own, "/tmp/xdg-runtime-mesa-%ld", (long)getuid());
    mkdir(own, S_IRWXU);
    if (!is_writable_folder(own, &found) || found.st_uid != getuid()) {
        return wgf_fail(error, WGF_FAILED,
                        "the software driver cannot use %s: set XDG_RUNTIME_DIR to a folder of yours", own);
    }
    if (given) unsetenv("XDG_RUNTIME_DIR");
    return WGF_OK;
}

wgf_status wgf_offer_software_driver(wgf_error *error) {
    static const char manifest[] = "lavapipe_icd.json";
    static const char *const variables[] = {"VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES", "VK_ICD_FILENAMES"};
    bool is_chosen = false;
    for (size_t i = 0; i < WGF_COUNT(variables); i++) {
        const char *drivers = getenv(variables[i]);
        if (drivers && strstr(drivers, manifest)) return make_room_for_lavapipe(error);
        is_chosen |= drivers != NULL;
    }
    char path[PATH_MAX];
    if (is_chosen || !wgf_system_find_bundled(manifest, path, sizeof path)) return WGF_OK;
    WGF_TRY(make_room_for_lavapipe(error));
    // Alone, it also hides the system's older software driver; but it must never hide a GPU that came since.
    bool may_have_gpu =
        access("/dev/dri", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
    setenv(may_have_gpu ? "VK_ADD_DRIVER_FILES" : "VK_DRIVER_FILES", path, 0);
    return WGF_OK;
}

wgf_status wgf_system_load(const char *path, void **library, wgf_error *error) {
    *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    return *library ? WGF_OK : wgf_fail(error, WGF_UNSUPPORTED, "%s", dlerror());
}

void *wgf_system_find_function(const char *name, void *library) {
    return dlsym(library ? library : RTLD_DEFAULT, name);
}

void wgf_system_sleep(uint32_t microseconds) {
    if (microseconds == 0) {
        sched_yield();
        return;
    }
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L}, NULL);
}
