// The folder of a training run. Its checkpoint is the run. Every other file is made from what that holds, and written
// after it, so a kill between two files leaves nothing that the next save does not put right.
#ifndef WGF_FORMATS_RUN_FOLDER_H
#define WGF_FORMATS_RUN_FOLDER_H

#include "formats/checkpoint.h"

#include <limits.h>

typedef struct wgf_run_folder {
    const char *path; // borrowed
    char checkpoint[PATH_MAX];
    bool is_held;
    int descriptor; // which holds the lock, so that any end of the process releases it
} wgf_run_folder;

// Locks the folder against other runs, if it is there. Close `folder` even after a failure.
wgf_status wgf_run_folder_open(const char *path, wgf_run_folder *folder, wgf_error *error);
void wgf_run_folder_close(wgf_run_folder *folder);

// Makes and locks the folder unless it is held, and clears away the drafts of killed runs.
wgf_status wgf_run_folder_make(wgf_run_folder *folder, wgf_error *error);

// Refuses a folder with a file that a new run would replace. The run's own `tokenizer`, which may be NULL, is none.
wgf_status wgf_run_folder_check_free(const wgf_run_folder *folder, const json_t *tokenizer, wgf_error *error);

// Refuses a folder in which a save would fail, or would destroy the text at `text_path` or another folder's run.
wgf_status wgf_run_folder_check_writable(const wgf_run_folder *folder, const char *text_path, bool resumes,
                                         wgf_error *error);

// Removes an earlier model and its curve.
void wgf_run_folder_clear(const wgf_run_folder *folder);

// Here and in publishing, a link is replaced, and what it points to is left alone.
wgf_status wgf_run_folder_save(const wgf_run_folder *folder, const wgf_checkpoint *checkpoint, wgf_error *error);

typedef struct wgf_run_results {
    size_t weight_count; // the first tensors of the checkpoint
    const char *config_json;
    int32_t start_id;  // what an empty prompt stands for; negative for nothing
    const char *title; // of the picture
} wgf_run_results;

// Writes the loss curve, and a model that `wgflash generate` runs. The checkpoint's history must be aligned.
wgf_status wgf_run_folder_publish(const wgf_run_folder *folder, const wgf_checkpoint *checkpoint,
                                  const wgf_run_results *results, wgf_error *error);

#endif
