// `wgflash train`: its options, and all that is checked and set up before the first step.
#include "train.h"

#include "base/sizes.h"
#include "formats/config.h"
#include "formats/language_model.h"
#include "lab/stage.h"
#include "print.h"
#include "trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// ---- The folder and the data

static wgf_status open_run(const cli_arguments *arguments, cli_training *job, wgf_error *error) {
    const char *output = cli_value(arguments, "output");
    job->file = cli_operand(arguments, 0);
    if (!job->file) return wgf_fail(error, WGF_INVALID, "train needs a FILE of text");
    if (cli_operand_count(arguments) > 1)
        return wgf_fail(error, WGF_INVALID, "train takes one FILE, but \"%s\" is a second", cli_operand(arguments, 1));
    if (!output || !*output) return wgf_fail(error, WGF_INVALID, "train needs --output, a folder for the run");
    if (cli_value(arguments, "resume") && cli_value(arguments, "overwrite"))
        return wgf_fail(error, WGF_INVALID, "--resume and --overwrite exclude each other");

    WGF_TRY(wgf_run_folder_open(output, &job->folder, error));
    WGF_TRY(wgf_run_folder_check_writable(&job->folder, job->file, cli_value(arguments, "resume"), error));
    job->resumes = cli_value(arguments, "resume") && access(job->folder.checkpoint, F_OK) == 0;
    if (job->resumes) WGF_TRY(wgf_checkpoint_open(job->folder.checkpoint, &job->resumed, error));
    WGF_TRY(cli_settings_read(arguments, job->resumed.settings, &job->settings, error));
    if (job->settings.steps < job->resumed.steps) {
        return wgf_fail(error, WGF_INVALID,
                        "cannot resume: --steps is the total, %" PRIu32 ", but the run has done %" PRIu64,
                        job->settings.steps, job->resumed.steps);
    }
    job->checkpoint.settings = cli_settings_store(&job->settings);
    return job->checkpoint.settings ? WGF_OK : wgf_fail_memory(error);
}

// `name` is a file, or a model that has one.
static wgf_status load_tokenizer(const char *name, json_t **json, wgf_error *error) {
    const char *ending = strrchr(name, '.');
    bool is_file_or_pipe = access(name, F_OK) == 0 && !wgf_is_folder(name);
    if (is_file_or_pipe || (ending && strcmp(ending, ".json") == 0)) return wgf_json_load(name, json, error);
    char path[PATH_MAX];
    wgf_model_files files;
    wgf_status status = wgf_model_files_open(name, &files, error);
    if (status == WGF_OK) status = wgf_model_files_find(&files, "", "tokenizer.json", false, path, error);
    wgf_model_files_close(&files);
    return status == WGF_OK ? wgf_json_load(path, json, error) : status;
}

static wgf_status choose_tokenizer(const char *name, cli_training *job, wgf_error *error) {
    json_t **chosen = &job->checkpoint.tokenizer;
    if (!name) {
        *chosen = json_incref(job->resumed.tokenizer);
        return WGF_OK;
    }
    WGF_TRY(load_tokenizer(name, chosen, error));
    if (!job->resumes || json_equal(*chosen, job->resumed.tokenizer)) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "cannot resume: --tokenizer is %s, but the run %s", name,
                    job->resumed.tokenizer ? "has another tokenizer" : "is on bytes");
}

static wgf_status check_same_text(const cli_training *job, wgf_error *error) {
    const wgf_corpus *corpus = &job->corpus;
    if (corpus->text_bytes != job->resumed.text_bytes) {
        return wgf_fail(error, WGF_INVALID,
                        "cannot resume on other data: the text of %s has %" PRIu64 " bytes, but the run's had %" PRIu64,
                        job->file, corpus->text_bytes, job->resumed.text_bytes);
    }
    if (corpus->text_digest == job->resumed.text_digest) return WGF_OK;
    return wgf_fail(error, WGF_INVALID,
                    "cannot resume on other data: the text of %s differs from the run's, though it is as long",
                    job->file);
}

static wgf_status read_data(const cli_arguments *arguments, cli_training *job, wgf_error *error) {
    const char *tokenizer = cli_value(arguments, "tokenizer");
    wgf_corpus *corpus = &job->corpus;
    WGF_TRY(wgf_corpus_read(job->file, corpus, error));
    if (job->resumes) WGF_TRY(check_same_text(job, error));
    job->checkpoint.text_bytes = corpus->text_bytes;
    job->checkpoint.text_digest = corpus->text_digest;
    if (job->checkpoint.tokenizer) {
        wgf_status status = wgf_corpus_tokenize(corpus, job->checkpoint.tokenizer, error);
        WGF_TRY(wgf_blame(tokenizer ? tokenizer : job->folder.checkpoint, status, error));
    }
    job->tokens = (wgf_tokens){.ids = corpus->ids.items, .bytes = corpus->text.data, .count = corpus->token_count};
    return wgf_blame(job->file, wgf_tokens_split(&job->tokens, job->settings.context, job->settings.validation, error),
                     error);
}

static wgf_status check_given(json_t *json, void *user, wgf_error *error) {
    const cli_training *job = user;
    wgf_decoder_config model = {.size = sizeof model};
    WGF_TRY(wgf_decoder_config_read(json, &model, error));
    return cli_settings_check_model(&job->settings, job->corpus.vocab_size, &model, error);
}

static wgf_status open_given(const char *name, cli_training *job, wgf_error *error) {
    if (!name || job->resumes) return WGF_OK;
    wgf_model_files files;
    wgf_status status = wgf_model_files_open(name, &files, error);
    wgf_config_file config = {.within = "", .name = "config.json"};
    if (status == WGF_OK) status = wgf_config_read(&files, config, check_given, job, error);
    if (status == WGF_OK) status = wgf_model_weights_open(&files, "", &job->given, error);
    wgf_model_files_close(&files);
    return wgf_blame("--init", status, error);
}

// ---- The trainer

static uint64_t host_memory(void) {
    uint64_t bytes = wgf_mul_sat((uint64_t)sysconf(_SC_PHYS_PAGES), (uint64_t)sysconf(_SC_PAGESIZE));
    wgf_text limit = {0};
    wgf_error ignored;
    wgf_file_read("/sys/fs/cgroup/memory.max", 64, &limit, &ignored); // a container's, or "max"
    uint64_t container = strtoull(wgf_text_string(&limit), NULL, 10);
    wgf_text_free(&limit);
    return container > 0 ? wgf_min(bytes, container) : bytes;
}

// A device that runs out of memory while it is set up has been asked for too much.
static wgf_status set_up_status(wgf_context *context, wgf_status status, wgf_error *error) {
    if (status != WGF_OUT_OF_MEMORY && status != WGF_UNSUPPORTED) return lab_context_status(context, status, error);
    return wgf_fail(error, WGF_UNSUPPORTED, "the model is too large for the device: %s", wgf_context_error(context));
}

static wgf_status create_trainer(const cli_arguments *arguments, cli_training *job, uint64_t *bytes, wgf_error *error) {
    wgf_trainer_config config = wgf_recipe_config(&job->settings, job->corpus.vocab_size);
    error->status = wgf_trainer_configure(&config, error->message, sizeof error->message);
    WGF_TRY(error->status);
    double gibibytes = 0;
    WGF_TRY(cli_real(arguments, "memory", 1e-6, 1e6, &gibibytes, error));
    WGF_TRY(cli_open_context(arguments, &job->context, error));

    // Where the device's memory is the host's, a copy of the state for saving has to fit beside it.
    uint32_t kind = wgf_context_info(job->context)->adapter->kind;
    if (kind == WGF_ADAPTER_SOFTWARE || kind == WGF_ADAPTER_INTEGRATED) config.memory_limit = host_memory() / 3 * 2;
    if (gibibytes > 0) config.memory_limit = (uint64_t)(gibibytes * (1 << 30));
    wgf_status status = wgf_trainer_estimate(job->context, &config, bytes);
    if (status == WGF_OK) status = wgf_trainer_create(job->context, &config, NULL, NULL, &job->trainer);
    return set_up_status(job->context, status, error);
}

// Compiling takes a while. A kill in that time should find a run to resume; but what the folder already holds may
// be replaced only once the device is known to have room.
static wgf_status claim_folder(cli_training *job, bool overwrites, wgf_error *error) {
    bool is_new = !job->resumes && !overwrites;
    WGF_TRY(wgf_run_folder_make(&job->folder, error));
    // Another run may have made the folder since it was first looked at.
    if (is_new) WGF_TRY(wgf_run_folder_check_free(&job->folder, job->checkpoint.tokenizer, error));
    if (!overwrites) WGF_TRY(cli_record_start(job, error));
    wgf_status status = set_up_status(job->context, wgf_wait(job->context), error);
    if (status != WGF_OK && is_new) unlink(job->folder.checkpoint);
    return status == WGF_OK && overwrites ? cli_record_start(job, error) : status;
}

static void introduce(const cli_arguments *arguments, const cli_training *job, uint64_t bytes) {
    const wgf_trainer_info *info = wgf_trainer_describe(job->trainer);
    const wgf_device_info *device = wgf_context_info(job->context);
    const wgf_corpus *corpus = &job->corpus;
    if (cli_value(arguments, "explain")) fputs(info->explanation, stderr);
    cli_message("%" PRIu64 " parameters in %s take %.1f MiB on %s, with runtime %s and variants: %s", info->parameters,
                wgf_dtype_names[info->config->dtype], (double)bytes / (1 << 20), device->adapter->name, device->runtime,
                info->variants);
    cli_message("%zu tokens to train on and %zu to validate on, from a vocabulary of %" PRIu32, job->tokens.training,
                job->tokens.validation, corpus->vocab_size);
    if (corpus->missing_bytes > 0) {
        cli_message("warning: %" PRIu64 " of the text's %" PRIu64
                    " bytes are left out, since the tokenizer has no token for them",
                    corpus->missing_bytes, corpus->text_bytes);
    }
    if (job->resumes) {
        cli_message("resuming after step %" PRIu32 " of %" PRIu32, job->done, job->settings.steps);
    } else if (cli_value(arguments, "resume")) {
        cli_message("there is no checkpoint to resume from, so the run starts anew");
    }
}

static wgf_status conclude(const cli_training *job, wgf_error *error) {
    if (job->done < job->settings.steps) {
        cli_message("stopped, and saved step %" PRIu32 "; --resume goes on from there", job->saved);
        return WGF_OK;
    }
    if (job->json) return WGF_OK;
    const wgf_step_record *last = &job->history[job->done - 1];
    wgf_text line = {0};
    wgf_text_printf(&line, "trained %" PRIu32 " step%s to a loss of %.4f", job->done, job->done == 1 ? "" : "s",
                    last->loss);
    if (!isnan(last->validation_loss)) wgf_text_printf(&line, " (validation %.4f)", last->validation_loss);
    wgf_text_printf(&line, "; the model is in ");
    cli_append_escaped(&line, job->folder.path, strlen(job->folder.path), SIZE_MAX, CLI_ONE_LINE);
    wgf_text_printf(&line, "\n");
    return cli_write_and_free(&line, error);
}

// Nothing is written until all that can be refused has been.
static wgf_status train(const cli_arguments *arguments, cli_training *job, wgf_error *error) {
    WGF_TRY(open_run(arguments, job, error));
    WGF_TRY(choose_tokenizer(cli_value(arguments, "tokenizer"), job, error));
    bool overwrites =
        !job->resumes && wgf_run_folder_check_free(&job->folder, job->checkpoint.tokenizer, error) != WGF_OK;
    if (overwrites && !cli_value(arguments, "overwrite")) return error->status;
    WGF_TRY(read_data(arguments, job, error));
    WGF_TRY(open_given(cli_value(arguments, "init"), job, error));
    uint64_t bytes = 0;
    WGF_TRY(create_trainer(arguments, job, &bytes, error));
    WGF_TRY(cli_restore(job, error));
    WGF_TRY(claim_folder(job, overwrites, error));
    introduce(arguments, job, bytes);
    WGF_TRY(cli_train_steps(job, error));
    return conclude(job, error);
}

static wgf_status run(const cli_arguments *arguments, wgf_error *error) {
    cli_training job = {.json = cli_value(arguments, "json")};
    wgf_status status = train(arguments, &job, error);
    if (status != WGF_OK) cli_make_printable(error);
    wgf_trainer_release(job.trainer);
    wgf_context_release(job.context);
    wgf_arena_free(&job.arena);
    free(job.history);
    wgf_checkpoint_close(&job.checkpoint);
    wgf_checkpoint_close(&job.resumed);
    wgf_model_weights_close(&job.given);
    wgf_corpus_free(&job.corpus);
    wgf_run_folder_close(&job.folder);
    return status;
}

static const cli_option options[] = {
    {"output", "DIR", "the folder for the checkpoint, the model and the loss curve"},
    {"resume", NULL, "go on from the folder's checkpoint, which remembers the options below"},
    {"overwrite", NULL, "replace the run or model that the folder holds"},
    {"steps", "N", "in all, with those before --resume (default: 1000)"},
    {"save-every", "N", "steps between checkpoints (default: 0, a minute's worth)"},
    {"tokenizer", "FILE|MODEL", "a tokenizer.json, or a model that has one (default: each byte is a token)"},
    {"init", "MODEL", "start from the weights of a model of the same sizes"},
    {"arch", "v2|v1|gpt2", "the architecture (default: v2)"},
    {"positions", "rotary|learned", "for v1 (default: rotary)"},
    {"layers", "N", "(default: 6)"},
    {"heads", "N", "(default: 4)"},
    {"width", "N", "of a token's vector (default: 256)"},
    {"inner-width", "N", "of the feed-forward block (default: 4 times the width)"},
    {"context", "N", "tokens in a sequence (default: 128)"},
    {"batch", "N", "sequences in a step (default: 16)"},
    {"dtype", "f16|f32", "of the activations (default: f16)"},
    {"seed", "N", "of the first weights, the batches and dropout (default: 0)"},
    {"lr", "RATE", "the learning rate at its height (default: 0.0003)"},
    {"warmup", "N", "steps over which it rises (default: 100)"},
    {"decay-steps", "N", "the step by which it has fallen, along a cosine (default: 0, it stays)"},
    {"decay-to", "SHARE", "of the rate that is left then (default: 0.1)"},
    {"weight-decay", "X", "of the matrices (default: 0.01)"},
    {"beta1", "X", "of AdamW (default: 0.9)"},
    {"beta2", "X", "of AdamW (default: 0.99)"},
    {"clip", "NORM", "the greatest norm of the gradient; 0 for any (default: 1)"},
    {"dropout", "P", "(default: 0)"},
    {"label-smoothing", "X", "(default: 0)"},
    {"validation", "SHARE", "of the text to hold out, at its end (default: 0.1)"},
    {"validate-every", "N", "steps between validations (default: 100)"},
    {"validation-batches", "N", "the most in a validation (default: 8)"},
    {"memory", "GIB", "refuse a model that needs more of the device; not remembered"},
    CLI_TRACE_OPTION,
    {0},
};

const cli_command cli_train = {"train", "FILE --output DIR", "Train a GPT on a text file", options, run};
