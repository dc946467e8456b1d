#include "planner/prefetch.h"

#include "kernel/caps.h"

#include <stdio.h>

// One word is read of each line, the amount that NVIDIA's memory gives at once. Few workgroups leave the rest of the
// GPU to the dispatch beside them. The shader's loads are written out, so MOST_BYTES bounds its length.
enum { LINE_BYTES = 64, WORKGROUPS = 64, MOST_BYTES = 64 << 20 };

typedef struct builder {
    wgf_launch *launch;
    wgf_place places[WGF_MAX_OPERANDS];
    uint64_t most_words; // in a binding that starts anywhere
} builder;

// Gives the shader's name for it.
static jinja_value add_words(builder *b, const char *role, wgf_place place, uint64_t words) {
    char name[16];
    uint32_t slot = b->launch->operand_count;
    int length = snprintf(name, sizeof name, "%s%u", role, slot);
    const char *kept = wgf_arena_copy(b->launch->arena, name, (size_t)length);
    if (!kept) return jinja_none(); // rendering reports it
    b->places[slot] = place;
    wgf_tensor tensor = {.dtype = WGF_I32, .slot = slot, .rank = 1, .shape = {words}, .strides = {1}};
    wgf_launch_elements(b->launch, kept, tensor, false);
    return jinja_string(kept);
}

// Gives how many lines it took.
static uint64_t add_stretch(builder *b, jinja_value list, const wgf_stretch *stretch, uint64_t most_lines) {
    wgf_arena *arena = b->launch->arena;
    uint64_t words = wgf_min(stretch->bytes / 4, b->most_words), pages = wgf_min(stretch->pages, b->most_words);
    uint64_t page_lines = wgf_ceil_div(pages ? stretch->page_bytes : 4 * words, LINE_BYTES);
    uint64_t lines = wgf_min(page_lines * wgf_max(pages, 1), most_lines);
    if (lines == 0) return 0;
    jinja_value item = jinja_dict(arena);
    jinja_set(arena, item, "data", add_words(b, "data", stretch->data, words));
    jinja_set(arena, item, "table", pages ? add_words(b, "table", stretch->page_table, pages) : jinja_none());
    jinja_set(arena, item, "words", jinja_int((int64_t)words));
    jinja_set(arena, item, "lines", jinja_int((int64_t)lines));
    jinja_set(arena, item, "page_lines", jinja_int((int64_t)page_lines));
    jinja_set(arena, item, "page_bytes", jinja_int((int64_t)stretch->page_bytes));
    jinja_append(arena, list, item);
    return lines;
}

wgf_status wgf_lower_prefetch(wgf_lowering *lowering, const wgf_stretch *stretches, size_t count, uint64_t most_bytes,
                              wgf_error *error) {
    const wgf_caps *caps = lowering->caps;
    wgf_arena arena = {0};
    wgf_launch launch = wgf_launch_bare(&arena, caps, "wgsl/prefetch.wgsl.jinja", WORKGROUPS, wgf_usual_threads(caps));
    builder b = {.launch = &launch, .most_words = (wgf_binding_limit(caps) - wgf_max(caps->storage_alignment, 16)) / 4};
    jinja_value list = jinja_list(&arena);
    uint64_t lines_left = wgf_min(most_bytes, MOST_BYTES) / LINE_BYTES;
    for (const wgf_stretch *stretch = stretches; stretch < stretches + count; stretch++) {
        uint32_t operands = launch.operand_count + (stretch->pages ? 2 : 1);
        if (operands > wgf_min(caps->max_storage_buffers, WGF_MAX_OPERANDS)) break;
        lines_left -= add_stretch(&b, list, stretch, lines_left);
    }
    jinja_set(&arena, launch.values, "stretches", list);
    wgf_launch_int(&launch, "line_bytes", LINE_BYTES);
    wgf_launch_int(&launch, "groups", WORKGROUPS);
    wgf_status status = arena.failed ? wgf_fail_memory(error) : WGF_OK;
    if (status == WGF_OK && launch.operand_count > 0)
        status = wgf_lower_launch(lowering, &launch, b.places, "prefetch", error);
    wgf_arena_free(&arena);
    return status;
}
