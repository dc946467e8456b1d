// What the parts of `wgflash train` share.
#ifndef WGF_CLI_TRAIN_H
#define WGF_CLI_TRAIN_H

#include "cli.h"
#include "formats/corpus.h"
#include "formats/model_files.h"
#include "formats/run_folder.h"
#include "models/batches.h"
#include "models/recipe.h"

#include <wgflash/trainer.h>

typedef struct cli_progress {
    double origin_time, shown_time; // rates count from the origin
    uint32_t first_step, origin_step, shown_step;
    bool redraws, is_line_open; // on a terminal, the line is drawn over
} cli_progress;

typedef struct cli_training {
    const char *file;
    bool json, resumes;
    wgf_recipe settings;
    wgf_run_folder folder;
    wgf_corpus corpus;
    wgf_tokens tokens;       // of the corpus
    wgf_model_weights given; // --init

    // What was opened, and what is written: the second owns its settings and tokenizer, and borrows the rest.
    wgf_checkpoint resumed, checkpoint;

    wgf_context *context;
    wgf_trainer *trainer;
    wgf_arena arena;   // for the next two
    wgf_weight *state; // room for a copy of the trainer's
    wgf_batch batch;

    wgf_step_record *history;
    size_t history_capacity;
    uint32_t done, saved; // steps
    cli_progress progress;
} cli_training;

// ---- train_settings.c

// Takes each setting from the arguments, or else from `stored`, which may be NULL, or else its default. Refuses to
// change a stored one that makes the run what it is.
wgf_status cli_settings_read(const cli_arguments *arguments, json_t *stored, wgf_recipe *settings, wgf_error *error);

// Refuses a model to start from that is not the one that the settings describe. Its weights might well fit.
wgf_status cli_settings_check_model(const wgf_recipe *settings, uint32_t vocab_size, const wgf_decoder_config *model,
                                    wgf_error *error);

// NULL if out of memory.
json_t *cli_settings_store(const wgf_recipe *settings);

// ---- train_state.c

// Gives a new trainer the checkpoint's state, or the weights of --init, and makes room for saving.
wgf_status cli_restore(cli_training *job, wgf_error *error);

// Writes a checkpoint of what cli_restore restored, if the folder's does not say the same, so that from here on
// --resume needs no options.
wgf_status cli_record_start(cli_training *job, wgf_error *error);

// Writes the checkpoint of the steps done, then the model and the curve. No step may be under way.
wgf_status cli_save(cli_training *job, wgf_error *error);

// Fails with a sentence that names `what` is not finite, and what is left to go on from.
wgf_status cli_diverged(const cli_training *job, const char *what, uint32_t step, wgf_error *error);

// ---- train_steps.c

// Trains until the last step, or until a signal, and saves.
wgf_status cli_train_steps(cli_training *job, wgf_error *error);

// ---- train_progress.c

void cli_progress_start(cli_training *job);

// Reports the last step done.
void cli_progress_step(cli_training *job);

// Ends a line that is being drawn over, so that a message can follow.
void cli_progress_break(cli_training *job);

#endif
