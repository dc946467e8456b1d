#include "driver/library.h"

#include "base/array.h"
#include "driver/system.h"

#include <stdio.h>
#include <string.h>

void wgf_copy_string_view(char *to, size_t room, WGPUStringView text) {
    size_t length = text.data ? strnlen(text.data, text.length < room ? text.length : room - 1) : 0;
    if (length > 0) memcpy(to, text.data, length);
    to[length] = '\0';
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

static bool can_read(const char *path) {
    FILE *file = fopen(path, "rb");
    if (file) fclose(file);
    return file != NULL;
}

wgf_status wgf_library_load(wgf_library *library, const char *name, wgf_error *error) {
    *library = (wgf_library){0};
    const char *file = NULL;
    if (strcmp(name, "dawn") == 0) file = wgf_dawn_file;
    if (strcmp(name, "wgpu") == 0) file = wgf_wgpu_file;
    if (!file || !wgf_system_find_bundled(file, library->path, sizeof library->path)) {
        // The loader may not look for a bare name in the working folder.
        bool is_here = !file && !strpbrk(name, "/\\") && can_read(name);
        snprintf(library->path, sizeof library->path, "%s%s", is_here ? "./" : "", file ? file : name);
    }
    void *handle = NULL;
    WGF_TRY(wgf_system_load(library->path, &handle, error));
    return find_functions(library, wgf_system_find_function, handle, error);
}

wgf_status wgf_library_adopt(wgf_library *library, const wgf_adopt_options *options, wgf_error *error) {
    if (options->runtime && !options->find_function) return wgf_library_load(library, options->runtime, error);
    *library = (wgf_library){.path = "the program"};
    if (options->find_function) return find_functions(library, options->find_function, options->user, error);
    return find_functions(library, wgf_system_find_function, NULL, error);
}
