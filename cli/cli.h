// What the commands share: arguments, the options of every command that touches a GPU, and messages.
#ifndef WGF_CLI_CLI_H
#define WGF_CLI_CLI_H

#include "base/error.h"

#include <stdbool.h>

enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_BAD_INPUT = 2 };

// An option of one command, written `--name VALUE` or `--name=VALUE`.
typedef struct cli_option {
    const char *name;  // without the dashes. NULL ends a table
    const char *value; // what the help calls its value; NULL for a switch
    const char *help;
} cli_option;

typedef struct cli_arguments cli_arguments;

typedef struct cli_command {
    const char *name, *operands, *summary; // for the help
    const cli_option *options;             // beside --json, --help and the GPU options
    // A failure is printed by the caller. WGF_INVALID and WGF_UNSUPPORTED exit with 2, any other with 1.
    wgf_status (*run)(const cli_arguments *arguments, wgf_error *error);
} cli_command;

extern const cli_command cli_info, cli_check, cli_bench, cli_tune, cli_run, cli_embed, cli_generate, cli_train;
extern const cli_command cli_export, cli_verify;

size_t cli_operand_count(const cli_arguments *arguments);
const char *cli_operand(const cli_arguments *arguments, size_t index);

// The last value given; "" for a switch; NULL if the option is absent.
const char *cli_value(const cli_arguments *arguments, const char *name);

// Both leave *number alone if the option is absent.
wgf_status cli_number(const cli_arguments *arguments, const char *name, uint32_t least, uint32_t most, uint32_t *number,
                      wgf_error *error);
wgf_status cli_real(const cli_arguments *arguments, const char *name, double least, double most, double *number,
                    wgf_error *error);

// As cli_value, but refuses what is not UTF-8.
wgf_status cli_text(const cli_arguments *arguments, const char *name, const char **text, wgf_error *error);

typedef struct cli_choice {
    const char *name; // NULL ends a table
    uint32_t value;
} cli_choice;

extern const cli_choice cli_model_dtypes[];

// Leaves *value alone if the option is absent.
wgf_status cli_choose(const cli_arguments *arguments, const char *name, const cli_choice *choices, uint32_t *value,
                      wgf_error *error);

// Applies generate's options on how to run a model, for one prompt or for several.
struct wgf_decoder_config;
wgf_status cli_configure_decoder(const cli_arguments *arguments, bool has_several, struct wgf_decoder_config *config,
                                 wgf_error *error);

// Opens the device that the GPU options ask for, and applies --variant and --set to each operator that has such a
// variant or knobs. With no runtime or no adapter the status is WGF_FAILED. Release the context after success only.
wgf_status cli_open_context(const cli_arguments *arguments, wgf_context **context, wgf_error *error);

// A line on standard error, after "wgflash: ".
void cli_message(const char *format, ...) WGF_PRINTF(1);

#endif
