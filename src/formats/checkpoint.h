// All that a run needs to go on, in one safetensors file with a format version and a checksum.
#ifndef WGF_FORMATS_CHECKPOINT_H
#define WGF_FORMATS_CHECKPOINT_H

#include "formats/json.h"
#include "formats/loss_curve.h"
#include "formats/safetensors.h"

#include <wgflash/models.h>

typedef struct wgf_checkpoint {
    // The trainer's. Before the first step they are only the weights that were given, if any: the seed decides the
    // rest.
    const wgf_weight *tensors;
    size_t tensor_count;
    const void *history; // a wgf_step_record for each step, not always aligned
    uint64_t steps;
    json_t *settings;  // an object
    json_t *tokenizer; // a tokenizer.json; NULL for bytes
    uint64_t text_bytes, text_digest;

    wgf_safetensors file; // of one that was opened
} wgf_checkpoint;

// Refuses a damaged file, and a newer format. Close `checkpoint` even after a failure.
wgf_status wgf_checkpoint_open(const char *path, wgf_checkpoint *checkpoint, wgf_error *error);
void wgf_checkpoint_close(wgf_checkpoint *checkpoint);

// Replaces the file whole or not at all. The same checkpoint always gives the same bytes.
wgf_status wgf_checkpoint_write(const char *path, const wgf_checkpoint *checkpoint, wgf_error *error);

#endif
