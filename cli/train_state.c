// Moving a run's state between the trainer and the output folder.
#include "base/array.h"
#include "lab/stage.h"
#include "train.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_BYTES_IN_TRANSIT = 256 << 20 }; // reading takes as much of the device's memory again

// ---- Restoring

// GPT-2's files have their names with or without this.
static const char *bare_name(const char *name) {
    static const char prefix[] = "transformer.";
    return strncmp(name, prefix, sizeof prefix - 1) == 0 ? name + sizeof prefix - 1 : name;
}

// Makes the checkpoint that of step 0, with the weights of --init.
static wgf_status pick_given(cli_training *job, const wgf_trainer_info *info, wgf_error *error) {
    wgf_weight *picked = wgf_arena_alloc(&job->arena, info->weight_count * sizeof *picked);
    if (!picked) return wgf_fail_memory(error);
    for (uint32_t i = 0; i < info->weight_count; i++) {
        const char *name = info->tensors[i].name;
        size_t at = 0;
        while (at < job->given.count && strcmp(bare_name(job->given.items[at].name), bare_name(name)) != 0)
            at++;
        if (at == job->given.count) return wgf_fail(error, WGF_INVALID, "--init: the model has no weight %s", name);
        picked[i] = job->given.items[at];
        picked[i].name = name;
    }
    job->checkpoint.tensors = picked;
    job->checkpoint.tensor_count = info->weight_count;
    return WGF_OK;
}

static wgf_status take_resumed(cli_training *job, const wgf_trainer_info *info, wgf_error *error) {
    const wgf_checkpoint *resumed = &job->resumed;
    job->checkpoint.tensors = resumed->tensors;
    job->checkpoint.tensor_count = resumed->tensor_count;
    job->done = job->saved = (uint32_t)resumed->steps;
    if (job->done == 0) return WGF_OK;
    if (resumed->tensor_count != info->tensor_count) {
        return wgf_fail(error, WGF_INVALID, "%s: it has %zu tensors of state, but its settings call for %" PRIu32,
                        job->folder.checkpoint, resumed->tensor_count, info->tensor_count);
    }
    if (!WGF_RESERVE(job->history, job->history_capacity, job->done)) return wgf_fail_memory(error);
    memcpy(job->history, resumed->history, job->done * sizeof *job->history);
    // A validation that was made only because the run ended there is none of a longer run's.
    if (job->done < job->settings.steps && job->done % job->settings.validate_every != 0)
        job->history[job->done - 1].validation_loss = NAN;
    return WGF_OK;
}

static wgf_status make_room(cli_training *job, const wgf_trainer_info *info, wgf_error *error) {
    size_t batch_bytes = (size_t)job->settings.batch * job->settings.context * sizeof(int32_t);
    job->batch = (wgf_batch){job->settings.batch, job->settings.context, wgf_arena_alloc(&job->arena, batch_bytes),
                             wgf_arena_alloc(&job->arena, batch_bytes)};
    job->state = wgf_arena_alloc(&job->arena, info->tensor_count * sizeof *job->state);
    for (uint32_t i = 0; i < info->tensor_count && job->state; i++) {
        job->state[i] = info->tensors[i];
        job->state[i].data = wgf_arena_alloc(&job->arena, info->tensors[i].bytes);
    }
    return job->arena.failed ? wgf_fail_memory(error) : WGF_OK;
}

wgf_status cli_restore(cli_training *job, wgf_error *error) {
    const wgf_trainer_info *info = wgf_trainer_describe(job->trainer);
    WGF_TRY(make_room(job, info, error));
    if (!job->resumes && job->given.shard_count == 0) return WGF_OK;
    WGF_TRY(job->resumes ? take_resumed(job, info, error) : pick_given(job, info, error));
    if (job->checkpoint.tensor_count == 0) return WGF_OK;
    wgf_status status = wgf_trainer_write(job->trainer, job->checkpoint.tensors, job->checkpoint.tensor_count);
    return wgf_blame(job->resumes ? job->folder.checkpoint : "--init", lab_context_status(job->context, status, error),
                     error);
}

// ---- Saving

static wgf_status write_checkpoint(cli_training *job, wgf_error *error) {
    job->checkpoint.history = job->history;
    job->checkpoint.steps = job->done;
    WGF_TRY(wgf_run_folder_save(&job->folder, &job->checkpoint, error));
    job->saved = job->done;
    return WGF_OK;
}

static wgf_status say_what_is_left(const cli_training *job, wgf_status status, wgf_error *error) {
    if (status == WGF_OK) return WGF_OK;
    return wgf_fail(error, WGF_FAILED, "%s; the checkpoint of step %" PRIu32 " is whole, and --resume goes on from it",
                    error->message, job->saved);
}

wgf_status cli_record_start(cli_training *job, wgf_error *error) {
    if (!job->resumes) {
        WGF_TRY(write_checkpoint(job, error));
    } else if (!json_equal(job->checkpoint.settings, job->resumed.settings)) {
        WGF_TRY(say_what_is_left(job, write_checkpoint(job, error), error));
    }
    if (job->done == 0) wgf_run_folder_clear(&job->folder);
    // A file that is mapped keeps its room on the disk even after it is replaced.
    wgf_checkpoint_close(&job->resumed);
    wgf_model_weights_close(&job->given);
    return WGF_OK;
}

static wgf_status read_state(cli_training *job, size_t count) {
    uint64_t in_transit = 0;
    for (const wgf_weight *tensor = job->state; tensor < job->state + count; tensor++) {
        WGF_TRY(wgf_trainer_read(job->trainer, tensor->name, (void *)tensor->data, tensor->bytes, NULL, NULL));
        in_transit += tensor->bytes;
        if (in_transit < MOST_BYTES_IN_TRANSIT) continue;
        WGF_TRY(wgf_wait(job->context));
        in_transit = 0;
    }
    return wgf_wait(job->context);
}

static bool is_finite(const wgf_weight *tensor) {
    if (strcmp(tensor->dtype, "F32") != 0) return true;
    const float *values = tensor->data;
    bool all = true;
    for (size_t i = 0; i < tensor->bytes / sizeof *values; i++)
        all &= isfinite(values[i]) != 0;
    return all;
}

wgf_status cli_diverged(const cli_training *job, const char *what, uint32_t step, wgf_error *error) {
    return wgf_fail(error, WGF_FAILED,
                    "the run has diverged: at step %" PRIu32 ", %s is not finite; the checkpoint of step %" PRIu32
                    " is kept, and --resume with a lower --lr goes on from it",
                    step, what, job->saved);
}

wgf_status cli_save(cli_training *job, wgf_error *error) {
    const wgf_trainer_info *info = wgf_trainer_describe(job->trainer);
    WGF_TRY(lab_context_status(job->context, read_state(job, info->tensor_count), error));
    for (uint32_t i = 0; i < info->tensor_count; i++)
        if (!is_finite(&job->state[i])) return cli_diverged(job, job->state[i].name, job->done, error);
    job->checkpoint.tensors = job->state;
    job->checkpoint.tensor_count = info->tensor_count;
    WGF_TRY(say_what_is_left(job, write_checkpoint(job, error), error));

    const char *slash = strrchr(job->file, '/');
    wgf_run_results results = {info->weight_count, info->config_json, job->corpus.line_end,
                               slash ? slash + 1 : job->file};
    return say_what_is_left(job, wgf_run_folder_publish(&job->folder, &job->checkpoint, &results, error), error);
}
