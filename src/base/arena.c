#include "base/arena.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_UNITS = 1024 };

struct wgf_arena_block {
    struct wgf_arena_block *previous;
    size_t used, capacity;
    max_align_t units[];
};

void *wgf_arena_alloc(wgf_arena *arena, size_t size) {
    size_t units = size / sizeof(max_align_t) + 1;
    struct wgf_arena_block *block = arena->block;
    if (!block || block->capacity - block->used < units) {
        size_t capacity = units > BLOCK_UNITS ? units : BLOCK_UNITS;
        block = size < SIZE_MAX / 2 ? calloc(1, sizeof *block + capacity * sizeof(max_align_t)) : NULL;
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        block->previous = arena->block;
        block->capacity = capacity;
        arena->block = block;
    }
    void *memory = block->units + block->used;
    block->used += units;
    arena->total += units * sizeof(max_align_t);
    return memory;
}

char *wgf_arena_copy(wgf_arena *arena, const char *bytes, size_t length) {
    char *copy = wgf_arena_alloc(arena, length + 1);
    if (copy && length > 0) memcpy(copy, bytes, length);
    return copy;
}

void wgf_arena_free(wgf_arena *arena) {
    while (arena->block) {
        struct wgf_arena_block *previous = arena->block->previous;
        free(arena->block);
        arena->block = previous;
    }
    *arena = (wgf_arena){0};
}
