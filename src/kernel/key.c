#include "kernel/key.h"

#include "base/sizes.h"
#include "kernel/op.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void wgf_key_option(wgf_key *key, const char *format, ...) {
    size_t length = strlen(key->options);
    if (length + 2 >= sizeof key->options) return;
    if (length > 0) key->options[length++] = ',';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key->options + length, sizeof key->options - length, format, arguments);
    va_end(arguments);
}

uint64_t wgf_bucket_of(uint64_t size) {
    size = wgf_min(wgf_max(size, 1), UINT64_C(1) << 48);
    return wgf_round_up(size, wgf_max(wgf_ceil_pow2(size) / 8, 1));
}

void wgf_key_add_size(wgf_key *key, const char *name, wgf_size_role role, uint64_t size, uint64_t plenty) {
    key->sizes[key->size_count++] = (wgf_key_size){name, role, wgf_bucket_of(size), plenty};
}

// A field at zero is left out, so that appending a field to a desc makes no row stale.
static void add_fields(const wgf_problem *problem, wgf_key *key) {
    for (const wgf_field *field = problem->op->fields; field->name; field++) {
        if (field->type != WGF_FIELD_FLAG && field->type != WGF_FIELD_ENUM) continue;
        uint32_t value = 0;
        memcpy(&value, (const char *)problem->desc + field->offset, sizeof value);
        if (value == 0) continue;
        if (field->type == WGF_FIELD_FLAG) {
            wgf_key_option(key, "%s", field->name);
        } else {
            wgf_key_option(key, "%s:%s", field->name, field->names[value]);
        }
    }
}

// The largest tensor stands for the work. The size of the output tells apart problems that read little of it.
void wgf_general_key(const wgf_problem *problem, wgf_key *key) {
    const wgf_tensor *largest = problem->tensors;
    uint64_t written = 0;
    for (uint32_t slot = 0; problem->op->slots[slot].name; slot++) {
        const wgf_tensor *tensor = &problem->tensors[slot];
        if (!tensor->dtype) continue;
        if (!largest->dtype || wgf_tensor_elements(tensor) > wgf_tensor_elements(largest)) largest = tensor;
        if (problem->op->slots[slot].output) written = wgf_max(written, wgf_tensor_elements(tensor));
    }
    uint32_t last = largest->rank > 0 ? largest->rank - 1 : 0;
    uint64_t columns = wgf_max(largest->shape[last], 1);
    add_fields(problem, key);
    if (largest->strides[last] > 1) wgf_key_option(key, "strided");
    if (columns % WGF_RUN) wgf_key_option(key, "ragged");
    if (!key->options[0]) wgf_key_option(key, "plain");
    wgf_key_add_size(key, "rows", WGF_SIZE_PARALLEL, wgf_tensor_elements(largest) / columns, 1 << 14);
    wgf_key_add_size(key, "columns", WGF_SIZE_FIXED, columns, 1 << 20);
    wgf_key_add_size(key, "written", WGF_SIZE_SUMMED, written, 1 << 12);
    key->plenty = 1 << 14;
}
