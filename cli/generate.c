// `wgflash generate`: its options, loading the model, and the closing figures.
#include "generate.h"

#include "base/sizes.h"
#include "device.h"
#include "lab/stage.h"
#include "print.h"
#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_MAX_TOKENS = 256, DEFAULT_CONTEXT = 8192, MOST_TOKENS = 1 << 24, MOST_SEQUENCES = 1024 };

// ---- Options

static wgf_status read_source(const cli_arguments *arguments, cli_generation *job, wgf_error *error) {
    if (cli_operand_count(arguments) == 0)
        return wgf_fail(error, WGF_INVALID,
                        "generate needs a MODEL: a folder, or a name such as HuggingFaceTB/SmolLM2-135M-Instruct");
    if (cli_operand_count(arguments) > 1)
        return wgf_fail(error, WGF_INVALID,
                        "generate takes one MODEL, but \"%s\" is a second; text goes after --prompt",
                        cli_operand(arguments, 1));
    WGF_TRY(cli_text(arguments, "prompt", &job->prompt, error));
    WGF_TRY(cli_text(arguments, "system", &job->system, error));
    job->prompts_file = cli_value(arguments, "prompts");
    job->scored_file = cli_value(arguments, "perplexity");
    if (!!job->prompt + !!job->prompts_file + !!job->scored_file != 1)
        return wgf_fail(error, WGF_INVALID, "generate needs exactly one of --prompt, --prompts and --perplexity");
    if (job->system && !cli_value(arguments, "chat")) return wgf_fail(error, WGF_INVALID, "--system needs --chat");
    for (const char *const *name = (const char *[]){"chat", "temperature", "top-k", "top-p", "seed", NULL}; *name;
         name++)
        if (job->scored_file && cli_value(arguments, *name))
            return wgf_fail(error, WGF_INVALID, "--%s does not apply to --perplexity", *name);
    return WGF_OK;
}

static wgf_status read_fraction(const cli_arguments *arguments, const char *name, double most, float *number,
                                wgf_error *error) {
    double value = *number;
    WGF_TRY(cli_real(arguments, name, 0, most, &value, error));
    *number = (float)value;
    return WGF_OK;
}

static wgf_status read_sampling(const cli_arguments *arguments, cli_generation *job, wgf_error *error) {
    job->max_tokens = job->scored_file ? 0 : DEFAULT_MAX_TOKENS;
    job->temperature = cli_value(arguments, "top-k") || cli_value(arguments, "top-p") ? 1 : 0;
    job->top_p = 1;
    job->seed = (uint32_t)time(NULL) ^ (uint32_t)getpid() << 16;
    WGF_TRY(cli_number(arguments, "max-tokens", 1, INT32_MAX, &job->max_tokens, error));
    WGF_TRY(cli_number(arguments, "top-k", 0, INT32_MAX, &job->top_k, error));
    WGF_TRY(cli_number(arguments, "seed", 0, UINT32_MAX, &job->seed, error));
    WGF_TRY(read_fraction(arguments, "temperature", 1000, &job->temperature, error));
    WGF_TRY(read_fraction(arguments, "top-p", 1, &job->top_p, error));
    if (job->top_p == 0) job->top_k = 1; // the least that top-p keeps; to the decoder, 0 would mean all
    return WGF_OK;
}

// The fields of wgf_decoder_config that say how to run a model.
static wgf_status read_running(const cli_arguments *arguments, wgf_decoder_config *config, wgf_error *error) {
    static const cli_choice weights[] = {{"q8_0", WGF_BLOCKS_Q8_0}, {"q4_0", WGF_BLOCKS_Q4_0}, {0}};
    static const cli_choice caches[] = {{"fp8", WGF_E4M3FN}, {0}};
    WGF_TRY(cli_choose(arguments, "dtype", cli_model_dtypes, &config->dtype, error));
    WGF_TRY(cli_choose(arguments, "weights", weights, &config->weight_format, error));
    WGF_TRY(cli_choose(arguments, "kv", caches, &config->cache_dtype, error));
    WGF_TRY(cli_number(arguments, "context", 2, MOST_TOKENS, &config->context_length, error));
    WGF_TRY(cli_number(arguments, "cache-tokens", 1, MOST_TOKENS, &config->cache_tokens, error));
    WGF_TRY(cli_number(arguments, "batch-tokens", 1, MOST_TOKENS, &config->batch_tokens, error));
    return cli_number(arguments, "sequences", 1, MOST_SEQUENCES, &config->max_sequences, error);
}

// ---- The model

wgf_status cli_configure_decoder(const cli_arguments *arguments, bool has_several, wgf_decoder_config *config,
                                 wgf_error *error) {
    config->context_length = (uint32_t)wgf_min(config->max_positions, DEFAULT_CONTEXT);
    if (!has_several) config->max_sequences = config->cache_tokens = 1; // one context is all that it can use
    WGF_TRY(read_running(arguments, config, error));
    if (config->context_length <= config->max_positions) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "--context is %" PRIu32 ", but the model has %" PRIu32 " positions",
                    config->context_length, config->max_positions);
}

static wgf_status open_model(const cli_arguments *arguments, cli_generation *job, wgf_error *error) {
    WGF_TRY(wgf_language_model_open(cli_operand(arguments, 0), cli_value(arguments, "chat"), &job->model, error));
    return cli_configure_decoder(arguments, job->prompts_file != NULL, &job->model.config, error);
}

static wgf_status load_decoder(cli_generation *job, wgf_error *error) {
    const wgf_language_model *model = &job->model;
    wgf_model_weights weights;
    wgf_status status = wgf_model_weights_open(&model->files, "", &weights, error);
    if (status == WGF_OK) {
        status = wgf_decoder_create(job->context, &model->config, weights.items, weights.count, &job->decoder);
        status = wgf_blame(model->files.name, lab_context_status(job->context, status, error), error);
    }
    wgf_model_weights_close(&weights);
    return status == WGF_OK ? lab_context_status(job->context, wgf_wait(job->context), error) : status;
}

static double rate(uint64_t tokens, double seconds) {
    return seconds > 0 ? (double)tokens / seconds : 0;
}

static double mebibytes(uint64_t bytes) {
    return (double)bytes / (1 << 20);
}

static void summarize(const cli_arguments *arguments, const cli_generation *job) {
    const wgf_decoder_info *ran = wgf_decoder_describe(job->decoder);
    const wgf_device_info *device = wgf_context_info(job->context);
    if (cli_value(arguments, "explain")) fputs(ran->explanation, stderr);
    if (job->temperature > 0 && !cli_value(arguments, "seed")) cli_message("sampled with --seed %" PRIu32, job->seed);
    cli_message("ran in %s on %s, with runtime %s and variants: %s", wgf_dtype_names[ran->dtype], device->adapter->name,
                device->runtime, ran->variants);
    cli_message("GPU memory: weights %.1f MiB, cache %.1f MiB for %" PRIu32 " tokens, scratch %.1f MiB",
                mebibytes(ran->weight_bytes), mebibytes(ran->cache_bytes), ran->cache_tokens,
                mebibytes(ran->scratch_bytes));
    cli_message("prefill %" PRIu64 " tokens at %.1f tokens/s, decode %" PRIu64 " tokens at %.1f tokens/s",
                ran->prefill_tokens, rate(ran->prefill_tokens, ran->prefill_seconds), ran->decode_tokens,
                rate(ran->decode_tokens, ran->decode_seconds));
}

// What is quick to check comes before what is slow to fetch.
static wgf_status generate(const cli_arguments *arguments, cli_generation *job, wgf_lines **prompts, wgf_ids *scored,
                           wgf_error *error) {
    WGF_TRY(read_source(arguments, job, error));
    WGF_TRY(read_sampling(arguments, job, error));
    if (job->prompts_file)
        WGF_TRY(wgf_lines_open(strcmp(job->prompts_file, "-") == 0 ? NULL : job->prompts_file, prompts, error));
    WGF_TRY(open_model(arguments, job, error));
    WGF_TRY(job->scored_file ? cli_read_scored_text(job, scored, error) : cli_check_prompts(job, error));
    WGF_TRY(cli_open_context(arguments, &job->context, error));
    WGF_TRY(load_decoder(job, error));
    WGF_TRY(job->scored_file ? cli_write_perplexity(job, scored, error) : cli_write_replies(job, *prompts, error));
    summarize(arguments, job);
    return WGF_OK;
}

static wgf_status run(const cli_arguments *arguments, wgf_error *error) {
    cli_generation job = {.json = cli_value(arguments, "json")};
    wgf_lines *prompts = NULL;
    wgf_ids scored = {0};
    wgf_status status = generate(arguments, &job, &prompts, &scored, error);
    if (status != WGF_OK) cli_make_printable(error);
    wgf_decoder_release(job.decoder);
    wgf_context_release(job.context);
    wgf_language_model_close(&job.model);
    wgf_lines_close(prompts);
    free(scored.items);
    return status;
}

static const cli_option options[] = {
    {"prompt", "TEXT", "the text to continue"},
    {"prompts", "FILE", "one prompt a line; - is standard input"},
    {"perplexity", "FILE", "score this text, and generate nothing"},
    {"chat", NULL, "make each prompt a user's message, with the model's chat template"},
    {"system", "TEXT", "the system message of --chat"},
    {"max-tokens", "N", "the most in a reply (default: 256), or of the text to score (default: all)"},
    {"temperature", "T", "0 is greedy (default: 0, or 1 with --top-k or --top-p)"},
    {"top-k", "N", "sample from the N likeliest tokens"},
    {"top-p", "P", "sample from the likeliest tokens that add up to P"},
    {"seed", "N", "of the sampling (default: a new one, which is shown)"},
    {"dtype", "f16|f32", "the type to compute in (default: f16, if the weights fit it)"},
    {"weights", "q8_0|q4_0", "quantize the weights on loading"},
    {"kv", "fp8", "keep the cache in 8 bits"},
    {"context", "N", "the most tokens of a prompt and its reply (default: the model's, up to 8192)"},
    {"cache-tokens", "N", "the cache's room, for all prompts together; at least the context"},
    {"sequences", "N", "the most prompts that run at once (default: 16)"},
    {"batch-tokens", "N", "the most tokens in one step (default: by the device)"},
    CLI_TRACE_OPTION,
    {0},
};

const cli_command cli_generate = {
    "generate", "MODEL", "Continue prompts with a language model's folder or Hugging Face name", options, run,
};
