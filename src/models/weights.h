// From a checkpoint's tensors to buffers of the model's type.
#ifndef WGF_MODELS_WEIGHTS_H
#define WGF_MODELS_WEIGHTS_H

#include "base/error.h"

#include <wgflash/models.h>

typedef struct wgf_checkpoint {
    const wgf_weight *weights;
    size_t count;
    const char *prefix; // that names may open with, when the model was saved with a head on it
} wgf_checkpoint;

enum { WGF_ANY_ROWS = UINT32_MAX };

// Finds a floating-point matrix [rows, columns], or a vector [columns] if `rows` is 0.
wgf_status wgf_checkpoint_find(const wgf_checkpoint *checkpoint, const char *name, uint32_t rows, uint32_t columns,
                               const wgf_weight **weight, wgf_error *error);

// Makes a buffer of `parts`, one after another, with the first row of `added` (or NULL) added to each of their rows.
// A value beyond the range of `dtype` is WGF_UNSUPPORTED. Release *buffer even after a failure.
wgf_status wgf_weights_upload(wgf_context *context, uint32_t dtype, const wgf_weight *const *parts, size_t part_count,
                              const wgf_weight *added, wgf_buffer **buffer, wgf_error *error);

static inline uint32_t wgf_float_bytes(uint32_t dtype) {
    return dtype == WGF_F16 ? 2 : 4;
}

// Passes on the status of a call to the core, with its sentence.
wgf_status wgf_relay(wgf_context *context, wgf_status status, wgf_error *error);

#endif
