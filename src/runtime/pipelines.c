#include "runtime/pipelines.h"

#include <stdlib.h>
#include <string.h>

// Beyond this many, the pipelines that no list uses are dropped, least recently used first.
enum { MAX_CACHED = 512 };

static void drop(wgf_pipeline **link) {
    wgf_pipeline *pipeline = *link;
    *link = pipeline->next;
    wgf_event_release(pipeline->compiled);
    free(pipeline);
}

static bool has_failed(const wgf_pipeline *pipeline) {
    wgf_error ignored;
    wgf_status status = pipeline->compiled ? wgf_event_status(pipeline->compiled, &ignored) : WGF_OK;
    return status != WGF_OK && status != WGF_PENDING;
}

// Unlinks and returns the match, if any. A pipeline that failed is no match: memory may have come free since.
static wgf_pipeline *take_match(wgf_pipelines *pipelines, const wgf_text *wgsl) {
    size_t passed = 0;
    for (wgf_pipeline **link = &pipelines->first; *link;) {
        wgf_pipeline *pipeline = *link;
        if (pipeline->length == wgsl->length && memcmp(pipeline->wgsl, wgsl->data, wgsl->length) == 0 &&
            !has_failed(pipeline)) {
            *link = pipeline->next;
            return pipeline;
        }
        if (++passed >= MAX_CACHED && pipeline->users == 0) {
            drop(link);
        } else {
            link = &pipeline->next;
        }
    }
    return NULL;
}

wgf_pipeline *wgf_pipelines_use(wgf_pipelines *pipelines, const wgf_dispatch *dispatch) {
    wgf_pipeline *pipeline = take_match(pipelines, &dispatch->wgsl);
    if (!pipeline) {
        pipeline = calloc(1, sizeof *pipeline + dispatch->wgsl.length + 1);
        if (!pipeline) return NULL;
        pipeline->shader = dispatch->shader;
        pipeline->storage_count = dispatch->bindings.count;
        for (uint32_t i = 0; i < dispatch->bindings.count; i++)
            pipeline->writable |= (uint32_t)dispatch->bindings.items[i].writable << i;
        pipeline->length = dispatch->wgsl.length;
        memcpy(pipeline->wgsl, dispatch->wgsl.data, pipeline->length);
    }
    pipeline->next = pipelines->first;
    pipelines->first = pipeline;
    pipeline->users++;
    return pipeline;
}

void wgf_pipelines_free(wgf_pipelines *pipelines) {
    while (pipelines->first)
        drop(&pipelines->first);
}

wgf_status wgf_pipeline_compile(wgf_pipeline *pipeline, wgf_driver *driver, wgf_error *error) {
    if (pipeline->compiled) return WGF_OK;
    return wgf_driver_compile(driver, pipeline->shader, pipeline->wgsl, pipeline->storage_count, pipeline->writable,
                              &pipeline->compiled, error);
}
