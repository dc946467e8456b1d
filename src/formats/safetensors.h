// The safetensors format: the length of a JSON header, the header, then each tensor, dense and little-endian.
#ifndef WGF_FORMATS_SAFETENSORS_H
#define WGF_FORMATS_SAFETENSORS_H

#include "base/arena.h"
#include "base/error.h"

#include <wgflash/models.h>

enum { WGF_SAFETENSORS_MAX_RANK = 8 };

typedef struct wgf_stored_tensor {
    const char *name;
    const char *dtype; // as the format spells it: "F32", "F16", "BF16", "I32", "I64", "U8", ...
    uint32_t rank;
    uint64_t shape[WGF_SAFETENSORS_MAX_RANK];
    const void *data; // not always aligned: read elements with memcpy
    uint64_t bytes;
} wgf_stored_tensor;

// Each borrows from its argument.
wgf_weight wgf_weight_of(const wgf_stored_tensor *tensor);
wgf_stored_tensor wgf_stored_tensor_of(const wgf_weight *weight);

// A member of the header's __metadata__.
typedef struct wgf_note {
    const char *name, *text;
} wgf_note;

typedef struct wgf_safetensors {
    wgf_stored_tensor *tensors; // in the order of the header
    size_t count;
    wgf_note *notes;
    size_t note_count;
    void *mapping;
    size_t mapping_bytes;
    wgf_arena arena;
} wgf_safetensors;

// Maps the file, and checks that each tensor's bytes lie within it and agree with its type and shape.
// After a failure there is nothing to close, though closing is harmless.
wgf_status wgf_safetensors_open(const char *path, wgf_safetensors *file, wgf_error *error);
void wgf_safetensors_close(wgf_safetensors *file);

// NULL if there is none of that name.
const wgf_stored_tensor *wgf_safetensors_find(const wgf_safetensors *file, const char *name);
const char *wgf_safetensors_note(const wgf_safetensors *file, const char *name);

// Writes the whole file or none of it.
wgf_status wgf_safetensors_write(const char *path, const wgf_stored_tensor *tensors, size_t count, wgf_error *error);

// The same for the tensors and notes of `contents`.
wgf_status wgf_safetensors_write_all(const char *path, const wgf_safetensors *contents, wgf_error *error);

#endif
