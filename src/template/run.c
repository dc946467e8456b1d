#include "template/run.h"

#include <string.h>

// A step is a node evaluated, an item visited, or a few bytes of text handled.
enum {
    MAX_STEPS = 20000000,
    MAX_DEPTH = 256, // takes under 128 KiB of stack when optimized
    MAX_MEMORY_BYTES = 64 << 20,
    MAX_TEXT_BYTES = 16 << 20,
    BYTES_PER_STEP = 16,
};

jinja_value jinja_fail(jinja_run *run, wgf_status status, const char *format, ...) {
    if (run->status == WGF_OK) {
        run->status = status;
        va_list arguments;
        va_start(arguments, format);
        jinja_report(run->error, status, *run->place, format, arguments);
        va_end(arguments);
    }
    return jinja_string(NULL);
}

bool jinja_spend(jinja_run *run, size_t steps) {
    run->steps += steps;
    if (run->steps > MAX_STEPS) jinja_fail(run, WGF_UNSUPPORTED, "the work exceeds %d steps", MAX_STEPS);
    return run->status == WGF_OK;
}

bool jinja_descend(jinja_run *run) {
    if (run->depth == MAX_DEPTH) {
        jinja_fail(run, WGF_UNSUPPORTED, "calls, includes and values nest more than %d deep", MAX_DEPTH);
    }
    if (!jinja_spend(run, 1)) return false;
    run->depth++;
    return true;
}

size_t jinja_measure(jinja_run *run, const char *string) {
    size_t length = strlen(string);
    jinja_spend(run, length / BYTES_PER_STEP);
    return length;
}

void *jinja_allocate(jinja_run *run, uint64_t count, size_t item_size) {
    size_t used = run->arena->total - run->arena_start;
    if (count > MAX_MEMORY_BYTES || used + count * item_size > MAX_MEMORY_BYTES) {
        jinja_fail(run, WGF_UNSUPPORTED, "the values exceed %d MiB", MAX_MEMORY_BYTES >> 20);
    }
    if (run->status != WGF_OK) return NULL;
    void *memory = wgf_arena_alloc(run->arena, (size_t)count * item_size);
    if (!memory) jinja_fail(run, WGF_OUT_OF_MEMORY, "the host is out of memory");
    return memory;
}

jinja_value jinja_new_string(jinja_run *run, const char *bytes, size_t length) {
    char *string = jinja_allocate(run, length + 1, 1);
    return jinja_string(string ? memcpy(string, bytes, length) : NULL);
}

jinja_value jinja_new_list(jinja_run *run, jinja_sequence sequence, uint64_t count) {
    jinja_items *items = jinja_allocate(run, 1, sizeof *items);
    jinja_value *values = jinja_allocate(run, count, sizeof *values);
    if (!items || !values) return jinja_string(NULL);
    *items = (jinja_items){.values = values, .count = (size_t)count, .capacity = (size_t)count, .sequence = sequence};
    return (jinja_value){.type = JINJA_LIST, .items = items};
}

void jinja_write(jinja_run *run, const char *bytes, size_t length) {
    if (length > MAX_TEXT_BYTES - run->text.length) {
        jinja_fail(run, WGF_UNSUPPORTED, "the text exceeds %d MiB", MAX_TEXT_BYTES >> 20);
    }
    if (!jinja_spend(run, 1 + length / BYTES_PER_STEP)) return;
    wgf_text_append(&run->text, bytes, length);
    if (run->text.failed) jinja_fail(run, WGF_OUT_OF_MEMORY, "the host is out of memory");
}

void jinja_write_string(jinja_run *run, const char *string) {
    jinja_write(run, string, strlen(string));
}

jinja_value jinja_take_text(jinja_run *run, size_t mark) {
    jinja_value string = jinja_new_string(run, wgf_text_string(&run->text) + mark, run->text.length - mark);
    run->text.length = mark;
    return string;
}
