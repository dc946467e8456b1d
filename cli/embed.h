// The parts of `wgflash embed`: embed.c reads and embeds the texts, and hands each on as a row.
#ifndef WGF_CLI_EMBED_H
#define WGF_CLI_EMBED_H

#include "base/text.h"

typedef struct cli_row {
    uint64_t line;
    const char *text; // valid UTF-8, which may hold zero bytes
    size_t length;
    const float *embedding;
    uint32_t width;
    const double *score; // NULL unless there is a query
} cli_row;

// ---- embed_print.c

// Writes one line to standard output.
wgf_status cli_print_row(const cli_row *row, bool json, wgf_error *error);

// ---- embed_rank.c: the rows most like a query, in memory that depends on `top` alone

typedef struct cli_ranking {
    const float *query;
    size_t top;
    struct cli_match **matches;
    size_t count, capacity;
} cli_ranking;

// Copies what it keeps.
wgf_status cli_ranking_add(cli_ranking *ranking, const cli_row *row, wgf_error *error);
wgf_status cli_ranking_print(cli_ranking *ranking, bool json, wgf_error *error);
void cli_ranking_free(cli_ranking *ranking);

#endif
