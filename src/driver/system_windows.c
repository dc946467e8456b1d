// Paths are UTF-8 here, and UTF-16 to the system.
#include "driver/system.h"

#include "base/array.h"

#include <windows.h> // before the other headers of Windows

#include <psapi.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PATH = 1024, MOST_MODULES = 1024 };

const char wgf_dawn_file[] = "webgpu_dawn.dll", wgf_wgpu_file[] = "wgpu_native.dll";

static bool widen(const char *path, wchar_t wide[MOST_PATH]) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, MOST_PATH) > 0;
}

// The folder of the file that holds this code: the DLL, or a program that has it built in.
static bool own_folder(char folder[MOST_PATH]) {
    static const wchar_t anchor = 0;
    HMODULE module = NULL;
    wchar_t wide[MOST_PATH];
    DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    if (!GetModuleHandleExW(flags, &anchor, &module)) return false;
    DWORD length = GetModuleFileNameW(module, wide, MOST_PATH);
    if (length == 0 || length == MOST_PATH) return false;
    if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, folder, MOST_PATH, NULL, NULL)) return false;
    char *end = strrchr(folder, '\\');
    if (end) *end = '\0';
    return end != NULL;
}

// Only beside our own file, since anyone may make a folder such as C:\lib.
bool wgf_system_find_bundled(const char *file, char *path, size_t room) {
    char folder[MOST_PATH];
    wchar_t wide[MOST_PATH];
    if (!own_folder(folder)) return false;
    int length = snprintf(path, room, "%s\\" WGF_RUNTIMES_FOLDER "\\%s", folder, file);
    return length > 0 && (size_t)length < room && widen(path, wide) &&
           GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
}

// Direct3D has a software adapter of its own.
wgf_status wgf_offer_software_driver(wgf_error *error) {
    (void)error;
    return WGF_OK;
}

wgf_status wgf_system_load(const char *path, void **library, wgf_error *error) {
    wchar_t wide[MOST_PATH], whole[MOST_PATH];
    if (!widen(path, wide)) return wgf_fail(error, WGF_INVALID, "the runtime's path is too long, or is not UTF-8");
    // These flags keep the working folder out of the search, and need a whole path or a bare name.
    bool has_folder = strpbrk(path, "/\\") && GetFullPathNameW(wide, MOST_PATH, whole, NULL) - 1 < MOST_PATH - 1;
    DWORD flags = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | (has_folder ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
    *library = LoadLibraryExW(has_folder ? whole : wide, NULL, flags);
    if (*library) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "%s cannot be loaded: Windows error %lu", path, GetLastError());
}

static void *find_in(HMODULE module, const char *name) {
    FARPROC function = GetProcAddress(module, name);
    void *address = NULL;
    memcpy(&address, &function, sizeof address);
    return address;
}

void *wgf_system_find_function(const char *name, void *library) {
    if (library) return find_in(library, name);
    HMODULE modules[MOST_MODULES];
    DWORD bytes = 0;
    void *address = NULL;
    if (!EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &bytes)) return NULL;
    for (size_t i = 0; i < bytes / sizeof(HMODULE) && i < WGF_COUNT(modules) && !address; i++)
        address = find_in(modules[i], name);
    return address;
}

// Sleep rounds up to the timer's tick, of up to 16 ms, so the shortest pauses only yield.
void wgf_system_sleep(uint32_t microseconds) {
    Sleep(microseconds < 100 ? 0 : (microseconds + 999) / 1000);
}
