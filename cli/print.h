// Writing text that came from a user, a file or a model, so that it stays text.
#ifndef WGF_CLI_PRINT_H
#define WGF_CLI_PRINT_H

#include "base/text.h"

typedef enum cli_escaping {
    CLI_ONE_LINE, // a tab becomes a space
    CLI_LINES,    // tabs and line feeds are kept
    CLI_JSON,     // the inside of a string
} cli_escaping;

// Appends text, with \uXXXX for whatever a terminal would obey, and "..." for what follows `most_characters`.
void cli_append_escaped(wgf_text *out, const char *text, size_t length, size_t most_characters, cli_escaping escaping);

// Escapes a sentence that quotes a file.
void cli_make_printable(wgf_error *error);

// Writes to standard output in one piece, and frees the text.
wgf_status cli_write_and_free(wgf_text *text, wgf_error *error);

#endif
