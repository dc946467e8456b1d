// `wgflash tune --model`: the cases of a model, from its config alone.
#include "formats/config.h"
#include "formats/language_model.h"
#include "formats/sentence_model.h"
#include "tune.h"

#include <string.h>

static const char *const decoder_options[] = {"weights", "kv", "context", "cache-tokens", "sequences", NULL};

static wgf_status refuse_options(const cli_arguments *arguments, const char *const *names, const char *why,
                                 wgf_error *error) {
    for (; *names; names++) {
        if (cli_value(arguments, *names)) return wgf_fail(error, WGF_INVALID, "--%s %s", *names, why);
    }
    return WGF_OK;
}

static wgf_status note_kind(json_t *json, void *is_decoder, wgf_error *error) {
    (void)error;
    const char *type = json_string_value(json_object_get(json, "model_type"));
    *(bool *)is_decoder = !type || strcmp(type, "bert") != 0;
    return WGF_OK;
}

// An encoder's config.json may lie in a subfolder.
static wgf_status find_kind(const char *name, bool *is_decoder, wgf_error *error) {
    wgf_model_files files;
    wgf_status status = wgf_model_files_open(name, &files, error);
    wgf_config_file config = {"", "config.json", .optional = true};
    if (status == WGF_OK) status = wgf_config_read(&files, config, note_kind, is_decoder, error);
    wgf_model_files_close(&files);
    return status;
}

static wgf_status read_encoder(cli_tune_job *job, const char *name, wgf_error *error) {
    WGF_TRY(refuse_options(job->arguments, decoder_options, "does not apply to an encoder", error));
    wgf_sentence_model model;
    wgf_status status = wgf_sentence_model_open(name, &model, error);
    job->encoder = model.config;
    wgf_sentence_model_close(&model);
    WGF_TRY(status);
    WGF_TRY(cli_number(job->arguments, "batch-tokens", 1, INT32_MAX, &job->encoder.batch_tokens, error));
    return cli_choose(job->arguments, "dtype", cli_model_dtypes, &job->encoder.dtype, error);
}

static wgf_status read_decoder(cli_tune_job *job, const char *name, wgf_error *error) {
    wgf_language_model model;
    wgf_status status = wgf_language_model_open(name, false, &model, error);
    job->decoder = model.config;
    wgf_language_model_close(&model);
    WGF_TRY(status);
    return cli_configure_decoder(job->arguments, cli_value(job->arguments, "sequences"), &job->decoder, error);
}

wgf_status cli_tune_read_model(cli_tune_job *job, wgf_error *error) {
    const cli_arguments *arguments = job->arguments;
    const char *name = cli_value(arguments, "model");
    if (!name) {
        WGF_TRY(refuse_options(arguments, (const char *[]){"dtype", "batch-tokens", NULL}, "needs --model", error));
        return refuse_options(arguments, decoder_options, "needs --model", error);
    }
    if (cli_operand_count(arguments) > 0)
        return wgf_fail(error, WGF_INVALID, "--model and \"%s\" exclude each other", cli_operand(arguments, 0));
    WGF_TRY(refuse_options(arguments, (const char *[]){"op", "filter", "preset", "suite", NULL},
                           "does not apply to --model", error));
    bool is_decoder = false;
    WGF_TRY(find_kind(name, &is_decoder, error));
    return is_decoder ? read_decoder(job, name, error) : read_encoder(job, name, error);
}

wgf_status cli_tune_visit_model(cli_tune_job *job, const wgf_caps *caps, wgf_error *error) {
    wgf_pass_visitor visitor = {lab_add_model_cases, &job->model_cases};
    return job->decoder.size ? wgf_decoder_visit(&job->decoder, caps, visitor, error)
                             : wgf_encoder_visit(&job->encoder, caps, visitor, error);
}
