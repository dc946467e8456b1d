#include "models/weights.h"

#include "base/half.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Weights are converted a piece at a time, so that the host never holds a second copy of a large one.
enum { CHUNK_BYTES = 1 << 20 };

typedef enum stored_type { STORED_F32, STORED_F16, STORED_BF16, STORED_OTHER } stored_type;

typedef struct upload {
    wgf_context *context;
    uint32_t dtype;
    wgf_view next;
    size_t filled;
    unsigned char *chunk;
} upload;

wgf_status wgf_relay(wgf_context *context, wgf_status status, wgf_error *error) {
    return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "%s", wgf_context_error(context));
}

wgf_status wgf_report(wgf_context *context, const char *model, const wgf_error *error) {
    wgf_error named;
    wgf_error_set(&named, error->status, "%s: %s", model, error->message);
    return wgf_context_set_error(context, named.status, named.message);
}

static stored_type type_of(const wgf_weight *weight) {
    static const char *const names[] = {[STORED_F32] = "F32", [STORED_F16] = "F16", [STORED_BF16] = "BF16"};
    stored_type type = STORED_F32;
    while (type < STORED_OTHER && strcmp(weight->dtype, names[type]) != 0)
        type++;
    return type;
}

static uint64_t element_count(const wgf_weight *weight) {
    return weight->bytes / (type_of(weight) == STORED_F32 ? 4 : 2);
}

static float element(const wgf_weight *weight, stored_type type, uint64_t index) {
    if (type == STORED_F32) {
        float value = 0;
        memcpy(&value, (const char *)weight->data + index * sizeof value, sizeof value);
        return value;
    }
    uint16_t bits = 0;
    memcpy(&bits, (const char *)weight->data + index * sizeof bits, sizeof bits);
    return type == STORED_F16 ? wgf_f16_to_float(bits) : wgf_bf16_to_float(bits);
}

// Checkpoints converted from TensorFlow call a layer norm's weight and bias gamma and beta.
static bool is_named(const wgf_weight *weight, const char *prefix, const char *name) {
    const char *given = weight->name ? weight->name : "";
    if (strncmp(given, prefix, strlen(prefix)) == 0) given += strlen(prefix);
    size_t stem = (size_t)(strrchr(name, '.') - name);
    if (strncmp(given, name, stem) != 0) return false;
    const char *old_ending = strcmp(name + stem, ".bias") == 0 ? ".beta" : ".gamma";
    return strcmp(given + stem, name + stem) == 0 || strcmp(given + stem, old_ending) == 0;
}

static wgf_status check(const wgf_weight *weight, uint32_t rows, uint32_t columns, wgf_error *error) {
    if (!weight->dtype || !weight->data || (!weight->shape && weight->rank > 0))
        return wgf_fail(error, WGF_INVALID, "has a NULL dtype, shape or data");
    if (type_of(weight) == STORED_OTHER)
        return wgf_fail(error, WGF_UNSUPPORTED, "is %.20s; wgflash reads F32, F16 and BF16", weight->dtype);
    uint64_t rank = rows > 0 ? 2 : 1;
    if (weight->rank != rank)
        return wgf_fail(error, WGF_INVALID, "has %" PRIu64 " axes, not %" PRIu64, weight->rank, rank);
    uint64_t wanted[2] = {rows == WGF_ANY_ROWS ? wgf_max(weight->shape[0], 1) : rows, columns};
    uint64_t count = 1;
    for (uint64_t axis = 0; axis < rank; axis++) {
        uint64_t size = wanted[2 - rank + axis];
        if (weight->shape[axis] != size) {
            return wgf_fail(error, WGF_INVALID,
                            "has size %" PRIu64 " on axis %" PRIu64 ", but the config implies %" PRIu64,
                            weight->shape[axis], axis, size);
        }
        count = wgf_mul_sat(count, size);
    }
    if (element_count(weight) != count)
        return wgf_fail(error, WGF_INVALID, "has %" PRIu64 " bytes for %" PRIu64 " elements", weight->bytes, count);
    return WGF_OK;
}

const wgf_weight *wgf_weight_set_look(const wgf_weight_set *checkpoint, const char *name) {
    for (size_t i = 0; i < checkpoint->count; i++)
        if (is_named(&checkpoint->weights[i], checkpoint->prefix, name)) return &checkpoint->weights[i];
    return NULL;
}

wgf_status wgf_weight_set_find(const wgf_weight_set *checkpoint, const char *name, uint32_t rows, uint32_t columns,
                               const wgf_weight **weight, wgf_error *error) {
    *weight = wgf_weight_set_look(checkpoint, name);
    if (!*weight) return wgf_fail(error, WGF_INVALID, "weight %s is missing", name);
    wgf_status status = check(*weight, rows, columns, error);
    return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "weight %s %s", (*weight)->name, error->message);
}

static wgf_status flush(upload *to, wgf_error *error) {
    WGF_TRY(wgf_relay(to->context, wgf_write(to->context, to->next, to->chunk, to->filled), error));
    to->next.offset += to->filled;
    to->filled = 0;
    return WGF_OK;
}

static wgf_status append(upload *to, const wgf_weight *part, const wgf_stack *stack, wgf_error *error) {
    const wgf_weight *added = stack->added;
    stored_type type = type_of(part);
    stored_type added_type = added ? type_of(added) : STORED_OTHER;
    uint64_t count = element_count(part);
    for (uint64_t done = 0; done < count; done++) {
        uint64_t i = stack->transposed ? done % part->shape[0] * part->shape[1] + done / part->shape[0] : done;
        float value = element(part, type, i) + (added ? element(added, added_type, i % added->shape[1]) : 0);
        if (!isfinite(value))
            return wgf_fail(error, WGF_INVALID, "weight %s holds %g at element %" PRIu64, part->name, value, i);
        if (to->filled == CHUNK_BYTES) WGF_TRY(flush(to, error));
        if (to->dtype == WGF_F32) {
            memcpy(to->chunk + to->filled, &value, sizeof value);
        } else if (value >= -65504 && value <= 65504) {
            uint16_t bits = wgf_float_to_f16(value);
            memcpy(to->chunk + to->filled, &bits, sizeof bits);
        } else {
            return wgf_fail(error, WGF_UNSUPPORTED, "weight %s holds %g, which is beyond f16; use dtype f32",
                            part->name, value);
        }
        to->filled += wgf_float_bytes(to->dtype);
    }
    return WGF_OK;
}

wgf_status wgf_weights_upload(wgf_context *context, uint32_t dtype, const wgf_stack *stack, wgf_buffer **buffer,
                              wgf_error *error) {
    const wgf_weight *const *parts = stack->parts;
    uint64_t bytes = element_count(parts[0]) * wgf_float_bytes(dtype);
    for (size_t i = 1; i < WGF_MAX_PARTS && parts[i]; i++)
        bytes += element_count(parts[i]) * wgf_float_bytes(dtype);
    wgf_status status = wgf_buffer_create(context, bytes, buffer);
    if (status != WGF_OK) return wgf_fail(error, status, "weight %s: %s", parts[0]->name, wgf_context_error(context));
    upload to = {.context = context, .dtype = dtype, .next = wgf_view_at(*buffer, 0), .chunk = malloc(CHUNK_BYTES)};
    if (!to.chunk) return wgf_fail_memory(error);
    for (size_t i = 0; i < WGF_MAX_PARTS && parts[i] && status == WGF_OK; i++)
        status = append(&to, parts[i], stack, error);
    if (status == WGF_OK) status = flush(&to, error);
    free(to.chunk);
    return status;
}

void wgf_affine_release(wgf_context *context, wgf_affine affine) {
    wgf_buffer_release(context, affine.weight);
    wgf_buffer_release(context, affine.bias);
}
