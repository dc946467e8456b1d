// Unicode's composed form. utf8proc_map would do, but it sorts a run of marks in quadratic time.
#include "formats/encoding.h"
#include "formats/tokenizer/stages.h"

#include <stdlib.h>
#include <utf8proc.h>

enum { MAX_DECOMPOSITION = 8, CODE_POINT_BITS = 21, CLASS_SHIFT = 56 };

// The characters since the last place across which nothing composes.
typedef struct cluster {
    uint64_t *keys; // from the top bits: combining class, position, code point
    int32_t *code_points;
    size_t count, key_capacity, capacity;
} cluster;

static int compare_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void write_composed(cluster *held, wgf_text *normal) {
    if (!held->keys || !held->code_points) return;
    for (size_t start = 0, end = 0; start < held->count; start = ++end) {
        while (end < held->count && held->keys[end] >> CLASS_SHIFT != 0)
            end++;
        qsort(held->keys + start, end - start, sizeof *held->keys, compare_keys);
    }
    for (size_t i = 0; i < held->count; i++)
        held->code_points[i] = (int32_t)(held->keys[i] & ((1U << CODE_POINT_BITS) - 1));
    ptrdiff_t count =
        utf8proc_normalize_utf32(held->code_points, (ptrdiff_t)held->count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    for (ptrdiff_t i = 0; i < count; i++)
        wgf_utf8_append(normal, held->code_points[i]);
    held->count = 0;
}

static bool add_decomposed(cluster *held, int32_t code_point) {
    if (!WGF_RESERVE(held->keys, held->key_capacity, held->count + MAX_DECOMPOSITION) ||
        !WGF_RESERVE(held->code_points, held->capacity, held->count + MAX_DECOMPOSITION))
        return false;
    int32_t parts[MAX_DECOMPOSITION];
    ptrdiff_t count = utf8proc_decompose_char(code_point, parts, MAX_DECOMPOSITION, UTF8PROC_DECOMPOSE, NULL);
    for (ptrdiff_t i = 0; i < count && i < MAX_DECOMPOSITION; i++, held->count++) {
        uint64_t class = (uint64_t)utf8proc_get_property(parts[i])->combining_class;
        held->keys[held->count] = class << CLASS_SHIFT | (uint64_t)held->count << CODE_POINT_BITS | (uint64_t)parts[i];
    }
    return true;
}

void wgf_compose(wgf_span text, wgf_text *normal) {
    enum { HANGUL_O_YAE = 0x11A7 }; // utf8proc 2.8 drops it after a syllable
    cluster held = {0};
    for (size_t at = 0; at < text.length && !normal->failed;) {
        int32_t code_point = wgf_utf8_next(text.start, text.length, &at);
        if (code_point < 0x80 || code_point == HANGUL_O_YAE) write_composed(&held, normal);
        if (!add_decomposed(&held, code_point)) normal->failed = true;
    }
    write_composed(&held, normal);
    free(held.keys);
    free(held.code_points);
}
