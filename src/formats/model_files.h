// The files of a model, from a folder or by Hugging Face name. Each is downloaded only when it is asked for.
#ifndef WGF_FORMATS_MODEL_FILES_H
#define WGF_FORMATS_MODEL_FILES_H

#include "formats/file.h"
#include "formats/hub/hub.h"
#include "formats/safetensors.h"

#include <wgflash/models.h>

typedef struct wgf_model_files {
    const char *name;   // as given; borrowed
    const char *folder; // where the files are, or will be
    wgf_hub *hub;       // NULL for a folder
} wgf_model_files;

// A folder wins over a model of the same name. Close `files` even after a failure.
wgf_status wgf_model_files_open(const char *name, wgf_model_files *files, wgf_error *error);
void wgf_model_files_close(wgf_model_files *files);

// Gives the path of `file` in the model's subfolder `within`, which may be ""; or "" for an `optional` file that the
// model lacks. A name that leads out of the model's folder is refused.
wgf_status wgf_model_files_find(const wgf_model_files *files, const char *within, const char *file, bool optional,
                                char path[PATH_MAX], wgf_error *error);

// The tensors of model.safetensors, or of the shards that model.safetensors.index.json lists.
typedef struct wgf_model_weights {
    wgf_weight *items;
    size_t count, capacity;
    wgf_safetensors *shards;
    size_t shard_count, shard_capacity;
} wgf_model_weights;

// Close `weights` even after a failure.
wgf_status wgf_model_weights_open(const wgf_model_files *files, const char *within, wgf_model_weights *weights,
                                  wgf_error *error);
void wgf_model_weights_close(wgf_model_weights *weights);

#endif
