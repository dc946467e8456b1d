#include "driver/library.h"

#include "base/array.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define LIBRARY_ENDING ".dylib"
#else
#define LIBRARY_ENDING ".so"
#endif

#ifndef WGF_PROGRAM_TO_LIBDIR
#define WGF_PROGRAM_TO_LIBDIR "../lib"
#endif

#define RUNTIMES_FOLDER "wgflash-runtimes"

void wgf_copy_string_view(char *to, size_t room, WGPUStringView text) {
    size_t length = text.data ? strnlen(text.data, text.length < room ? text.length : room - 1) : 0;
    if (length > 0) memcpy(to, text.data, length);
    to[length] = '\0';
}

// The folder of the file that holds this code: the shared library, or a program that has it built in.
static bool own_folder(char folder[PATH_MAX]) {
    static const char anchor = 0;
    Dl_info library = {0};
    if (!dladdr(&anchor, &library) || !library.dli_fname) return false;
    // For a program, dladdr only repeats argv[0].
    bool is_library = strstr(library.dli_fname, "libwgflash") != NULL;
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

static bool find_bundled(const char *file, char *path, size_t room) {
    static const char *const parents[] = {"", "/" WGF_PROGRAM_TO_LIBDIR};
    char folder[PATH_MAX];
    if (!own_folder(folder)) return false;
    for (size_t i = 0; i < WGF_COUNT(parents); i++) {
        int length = snprintf(path, room, "%s%s/" RUNTIMES_FOLDER, folder, parents[i]);
        if (length < 0 || (size_t)length + 1 + strlen(file) >= room || !is_trusted(path, folder)) continue;
        snprintf(path + length, room - (size_t)length, "/%s", file);
        if (access(path, R_OK) == 0) return true;
    }
    return false;
}

void wgf_offer_software_driver(void) {
    if (getenv("VK_DRIVER_FILES") || getenv("VK_ADD_DRIVER_FILES") || getenv("VK_ICD_FILENAMES")) return;
    char path[PATH_MAX];
    if (!find_bundled("lavapipe_icd.json", path, sizeof path)) return;
    // Alone, it also hides the system's older software driver; but it must never hide a GPU that came since.
    bool may_have_gpu =
        access("/dev/dri", F_OK) == 0 || access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
    setenv(may_have_gpu ? "VK_ADD_DRIVER_FILES" : "VK_DRIVER_FILES", path, 0);
}

static void *find_symbol(const char *name, void *handle) {
    return dlsym(handle, name);
}

// Stores an address as a function pointer, which C cannot spell as a cast. False if it is NULL.
static bool store_function(void *pointer, void *address) {
    memcpy(pointer, &address, sizeof address);
    return address != NULL;
}

static wgf_status find_functions(wgf_library *library, void *(*find)(const char *, void *), void *user,
                                 wgf_error *error) {
#define ROW(name) {"wgpu" #name, offsetof(wgf_library, name)},
    static const struct {
        const char *name;
        size_t offset;
    } required[] = {WGF_WEBGPU_FUNCTIONS(ROW)};
#undef ROW
    for (size_t i = 0; i < WGF_COUNT(required); i++) {
        if (store_function((char *)library + required[i].offset, find(required[i].name, user))) continue;
        return wgf_fail(error, WGF_UNSUPPORTED, "%s lacks %s, so it is not a current webgpu.h library", library->path,
                        required[i].name);
    }
    library->is_wgpu = find("wgpuGetVersion", user) != NULL;
#define OPTIONAL(name) store_function(&library->name, find("wgpu" #name, user))
    OPTIONAL(InstanceEnumerateAdapters);
    OPTIONAL(DeviceCreateShaderModuleTrusted);
    OPTIONAL(QueueGetTimestampPeriod);
    OPTIONAL(AdapterPropertiesSubgroupMatrixConfigsFreeMembers);
#undef OPTIONAL
    // wgpu-native 27 and earlier have most of these functions, over structs of another layout.
    if (library->is_wgpu && !find("wgpuComputePassEncoderSetImmediates", user)) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s is a wgpu-native older than version 29", library->path);
    }
    return WGF_OK;
}

wgf_status wgf_library_load(wgf_library *library, const char *name, wgf_error *error) {
    *library = (wgf_library){0};
    const char *file = NULL;
    if (strcmp(name, "dawn") == 0) file = "libwebgpu_dawn" LIBRARY_ENDING;
    if (strcmp(name, "wgpu") == 0) file = "libwgpu_native" LIBRARY_ENDING;
    if (!file || !find_bundled(file, library->path, sizeof library->path)) {
        // dlopen does not look for a bare name in the working folder.
        bool is_here = !file && !strchr(name, '/') && access(name, R_OK) == 0;
        snprintf(library->path, sizeof library->path, "%s%s", is_here ? "./" : "", file ? file : name);
    }
    void *handle = dlopen(library->path, RTLD_LAZY | RTLD_LOCAL);
    if (!handle) return wgf_fail(error, WGF_UNSUPPORTED, "%s", dlerror());
    return find_functions(library, find_symbol, handle, error);
}

wgf_status wgf_library_adopt(wgf_library *library, const wgf_adopt_options *options, wgf_error *error) {
    if (options->runtime && !options->find_function) return wgf_library_load(library, options->runtime, error);
    *library = (wgf_library){.path = "the program"};
    if (options->find_function) return find_functions(library, options->find_function, options->user, error);
    return find_functions(library, find_symbol, RTLD_DEFAULT, error);
}
