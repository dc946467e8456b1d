// Memory that is freed all at once. Start from {0}.
#ifndef WGF_BASE_ARENA_H
#define WGF_BASE_ARENA_H

#include <stdbool.h>
#include <stddef.h>

typedef struct wgf_arena {
    struct wgf_arena_block *block;
    size_t total; // bytes handed out
    bool failed;  // some allocation returned NULL
} wgf_arena;

// Zeroed, and aligned for any type. NULL if out of memory.
void *wgf_arena_alloc(wgf_arena *arena, size_t size);

// A copy of `length` bytes, with a zero byte after them.
char *wgf_arena_copy(wgf_arena *arena, const char *bytes, size_t length);

void wgf_arena_free(wgf_arena *arena);

#endif
