// The cache of pipelines. Its key is the WGSL itself, so that no key can forget a field.
#ifndef WGF_RUNTIME_PIPELINES_H
#define WGF_RUNTIME_PIPELINES_H

#include "driver/driver.h"
#include "planner/dispatch.h"

typedef struct wgf_pipeline {
    struct wgf_pipeline *next;
    const char *shader;
    uint32_t storage_count, writable;
    size_t users;
    wgf_event *compiled; // NULL until a list that uses it is finished
    size_t length;
    char wgsl[];
} wgf_pipeline;

typedef struct wgf_pipelines {
    wgf_pipeline *first; // the most recently used
} wgf_pipelines;

// Finds or adds the dispatch's pipeline and counts one more user, who must later count itself off. NULL if out of
// memory.
wgf_pipeline *wgf_pipelines_use(wgf_pipelines *pipelines, const wgf_dispatch *dispatch);
void wgf_pipelines_free(wgf_pipelines *pipelines);

// Starts compiling, unless that has been done.
wgf_status wgf_pipeline_compile(wgf_pipeline *pipeline, wgf_driver *driver, wgf_error *error);

#endif
