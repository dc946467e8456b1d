#include "base/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void *wgf_allocate(uint64_t count, size_t item_size) {
    return count <= SIZE_MAX / item_size ? calloc((size_t)count, item_size) : NULL;
}

bool wgf_reserve(void *items_address, size_t *capacity, size_t count, size_t item_size) {
    if (count <= *capacity) return true;
    if (count > SIZE_MAX / 2 / item_size) return false;
    size_t grown = count < 2 * *capacity ? 2 * *capacity : count;
    void *items = NULL;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items) return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}
