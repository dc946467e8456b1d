// The parts of `wgflash generate`: generate.c reads the options and loads the model, for one of the other two.
#ifndef WGF_CLI_GENERATE_H
#define WGF_CLI_GENERATE_H

#include "formats/language_model.h"
#include "formats/lines.h"

typedef struct cli_generation {
    // Exactly one of the first three is set.
    const char *prompt, *prompts_file, *scored_file, *system;
    uint32_t max_tokens, top_k, seed;
    float temperature, top_p;
    bool json;

    wgf_language_model model; // its config.context_length is set
    wgf_context *context;
    wgf_decoder *decoder;
} cli_generation;

// ---- generate_replies.c

// Needs no decoder. Refuses a prompt that could not be answered, unless it is still to come from a pipe.
wgf_status cli_check_prompts(cli_generation *job, wgf_error *error);

// `prompts` is NULL for --prompt.
wgf_status cli_write_replies(cli_generation *job, wgf_lines *prompts, wgf_error *error);

// ---- generate_score.c

// Needs no decoder.
wgf_status cli_read_scored_text(cli_generation *job, wgf_ids *ids, wgf_error *error);
wgf_status cli_write_perplexity(cli_generation *job, const wgf_ids *ids, wgf_error *error);

#endif
