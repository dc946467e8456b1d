// From a checkpoint's tensors to buffers of the model's type.
#ifndef WGF_MODELS_WEIGHTS_H
#define WGF_MODELS_WEIGHTS_H

#include "base/error.h"

#include <stdbool.h>
#include <wgflash/models.h>

typedef struct wgf_weight_set {
    const wgf_weight *weights;
    size_t count;
    const char *prefix; // that names may open with, when the model was saved with a head on it
} wgf_weight_set;

// NULL if there is no such weight. It is not checked.
const wgf_weight *wgf_weight_set_look(const wgf_weight_set *checkpoint, const char *name);

enum { WGF_ANY_ROWS = UINT32_MAX };

// Finds a floating-point matrix [rows, columns], or a vector [columns] if `rows` is 0.
wgf_status wgf_weight_set_find(const wgf_weight_set *checkpoint, const char *name, uint32_t rows, uint32_t columns,
                               const wgf_weight **weight, wgf_error *error);

enum { WGF_MAX_PARTS = 3 };

// Tensors of a checkpoint that become one of ours.
typedef struct wgf_stack {
    const wgf_weight *parts[WGF_MAX_PARTS]; // one after another; those not needed are NULL
    const wgf_weight *added;                // or NULL: its first row is added to each of theirs
    bool transposed;                        // each part is taken column by column
} wgf_stack;

// A value beyond the range of `dtype` is WGF_UNSUPPORTED. Release *buffer even after a failure.
wgf_status wgf_weights_upload(wgf_context *context, uint32_t dtype, const wgf_stack *stack, wgf_buffer **buffer,
                              wgf_error *error);

// A linear layer's matrix, or a norm's gain, with its bias if it has one.
typedef struct wgf_affine {
    wgf_buffer *weight, *bias;
} wgf_affine;

void wgf_affine_release(wgf_context *context, wgf_affine affine);

static inline uint32_t wgf_float_bytes(uint32_t dtype) {
    return dtype == WGF_F16 ? 2 : 4;
}

// Passes on the status of a call to the core, with its sentence.
wgf_status wgf_relay(wgf_context *context, wgf_status status, wgf_error *error);

// The other way: leaves a model's failure in the context, under its name.
wgf_status wgf_report(wgf_context *context, const char *model, const wgf_error *error);

#endif
