// Fixed and growing arrays.
#ifndef WGF_BASE_ARRAY_H
#define WGF_BASE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WGF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// calloc for a count of 64 bits. NULL also if the size is beyond size_t, which has 32 bits in WebAssembly.
void *wgf_allocate(uint64_t count, size_t item_size);

// Grows the malloc'd array `items` to hold `count`, updating it and the size_t `capacity`. False if out of memory.
#define WGF_RESERVE(items, capacity, count) wgf_reserve(&(items), &(capacity), count, sizeof *(items))

bool wgf_reserve(void *items_address, size_t *capacity, size_t count, size_t item_size);

#endif
