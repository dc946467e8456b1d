// What js/src/module.ts needs of any module: memory, a context, and callbacks that settle promises.
#include "driver/probe.h"
#include "driver/web/imports.h"
#include "web.h"

#include <stdlib.h>

_Static_assert(sizeof(wgf_view) == 24 && offsetof(wgf_view, offset) == 8, "js/src/lists.ts writes views");

void WEB_IMPORT(settle)(void *promise, wgf_status status, const char *message);

static void settle(wgf_status status, const char *message, void *promise) {
    web_settle(promise, status, message);
}

WEB_EXPORT wgf_callback web_callback(void) {
    return settle;
}

WEB_EXPORT void *web_allocate(size_t bytes) {
    return malloc(bytes ? bytes : 1);
}

WEB_EXPORT void web_free(void *memory) {
    free(memory);
}

// The driver knows its one device, and reads neither handle.
WEB_EXPORT wgf_status web_context_create(wgf_context **context) {
    static char handle;
    return wgf_context_adopt(WGF_ADOPT(.instance = (void *)&handle, .device = (void *)&handle), context);
}

// The text lasts until the next call.
WEB_EXPORT const char *web_matrix_probe(const wgf_fragment *fragment, uint32_t subgroup_size) {
    static wgf_probe probe;
    probe = wgf_matrix_probe(fragment, subgroup_size);
    return probe.wgsl;
}
