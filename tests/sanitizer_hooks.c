// Linked into every program of a sanitized build, so that LeakSanitizer reports our leaks and no others.
#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))

// Graphics drivers are unloaded before exit. What their globals held would then look leaked, by code that no
// suppression can name any more; so libraries stay loaded. Vulkan layers do not: the system's bring an older libxcb,
// beside which our lavapipe cannot load.
EXPORTED int dlclose(void *handle) {
    if (!dlsym(handle, "vkNegotiateLoaderLayerInterfaceVersion")) return 0;
    int (*real_dlclose)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    return real_dlclose(handle);
}

// The sanitizer's header for this comes with the compiler, and clang-tidy may not have one.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
EXPORTED const char *__lsan_default_suppressions(void);

// This also hides WebGPU objects that we forget, so the tests count those through wgf_context_stats.
const char *__lsan_default_suppressions(void) {
    return "leak:libwebgpu_dawn\n"
           "leak:libwgpu_native\n"
           "leak:libvulkan\n"
           "leak:libVkLayer\n"
           "leak:libLLVM\n"
           "leak:libnvidia\n"
           "leak:libGLX\n"
           "leak:libEGL\n"
           "leak:libdrm\n"
           "leak:libstdc++\n";
}
