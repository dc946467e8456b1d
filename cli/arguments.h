// Parsing a command's arguments, and its help.
#ifndef WGF_CLI_ARGUMENTS_H
#define WGF_CLI_ARGUMENTS_H

#include "cli.h"

typedef struct cli_word {
    const char *option; // NULL for an operand
    const char *value;
} cli_word;

struct cli_arguments {
    const cli_command *command;
    cli_word *words; // free this, even after a failure
    size_t count;
    struct cli_trace *trace; // what --trace has gathered; NULL without it
};

// `argv` holds what follows the command's name.
wgf_status cli_parse(const cli_command *command, int argc, char **argv, cli_arguments *arguments, wgf_error *error);

// Value number `index` of an option that may be given several times; NULL past the last.
const char *cli_value_at(const cli_arguments *arguments, const char *name, size_t index);

// Steps *list over its next comma-separated item, which is not zero-terminated. False at the end.
bool cli_next_item(const char **list, const char **item, size_t *length);
bool cli_item_is(const char *item, size_t length, const char *text);

void cli_print_help(const cli_command *command);

#endif
