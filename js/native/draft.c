#include "draft.h"

#include "base/array.h"

#include <stdlib.h>
#include <string.h>

// NULL if out of memory.
WEB_EXPORT web_draft *web_draft_create(wgf_context *context) {
    web_draft *draft = malloc(sizeof *draft);
    if (draft) *draft = (web_draft){.context = context, .encoder = *WGF_ENCODER(), .decoder = *WGF_DECODER()};
    return draft;
}

WEB_EXPORT void web_draft_release(web_draft *draft) {
    for (size_t i = 0; i < draft->weight_count; i++)
        free((void *)draft->weights[i].data);
    free(draft->weights);
    free(draft->settings);
    wgf_arena_free(&draft->arena);
    free(draft);
}

static const char *keep(web_draft *draft, const char *text) {
    return text ? wgf_arena_copy(&draft->arena, text, strlen(text)) : NULL;
}

// False if out of memory.
WEB_EXPORT bool web_draft_add_setting(web_draft *draft, const char *name, const char *text, double number) {
    wgf_setting setting = {keep(draft, name), keep(draft, text), number};
    if (draft->arena.failed || !WGF_RESERVE(draft->settings, draft->setting_capacity, draft->setting_count + 1))
        return false;
    draft->settings[draft->setting_count++] = setting;
    return true;
}

wgf_status web_draft_applied(web_draft *draft, wgf_status status, const wgf_error *error) {
    draft->setting_count = 0;
    return status == WGF_OK ? WGF_OK : wgf_context_set_error(draft->context, status, error->message);
}

// Gives the room for the weight's bytes, or NULL. Each has its own, since one allocation must stay below 2 GiB.
WEB_EXPORT void *web_draft_add_weight(web_draft *draft, const char *name, const char *dtype, const uint64_t *shape,
                                      uint32_t rank, size_t bytes) {
    uint64_t *own_shape = wgf_arena_alloc(&draft->arena, (rank + 1) * sizeof *shape);
    wgf_weight weight = {keep(draft, name), keep(draft, dtype), own_shape, NULL, rank, bytes};
    if (draft->arena.failed || !WGF_RESERVE(draft->weights, draft->weight_capacity, draft->weight_count + 1))
        return NULL;
    memcpy(own_shape, shape, rank * sizeof *shape);
    void *data = malloc(bytes ? bytes : 1);
    weight.data = data;
    if (data) draft->weights[draft->weight_count++] = weight;
    return data;
}
