// Rows for people and for programs. In both, a user's text stays text.
#include "embed.h"

#include "base/sizes.h"
#include "print.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHOWN_VALUES = 4, SHOWN_CHARACTERS = 200 };

static void append_json(wgf_text *out, const cli_row *row) {
    wgf_text_printf(out, "{\"line\": %" PRIu64 ", \"text\": \"", row->line);
    cli_append_escaped(out, row->text, row->length, SIZE_MAX, CLI_JSON);
    wgf_text_printf(out, "\", ");
    if (row->score) wgf_text_printf(out, "\"score\": %.9g, ", *row->score);
    wgf_text_printf(out, "\"embedding\": [");
    for (uint32_t i = 0; i < row->width; i++) {
        char number[32]; // nine digits give back the same f32
        int length = snprintf(number, sizeof number, "%s%.9g", i > 0 ? ", " : "", row->embedding[i]);
        wgf_text_append(out, number, (size_t)length);
    }
    wgf_text_printf(out, "]}\n");
}

static void append_readable(wgf_text *out, const cli_row *row) {
    if (row->score) wgf_text_printf(out, "%6.3f  ", *row->score);
    wgf_text_printf(out, "line %-4" PRIu64 " ", row->line);
    if (!row->score) {
        for (uint32_t i = 0; i < wgf_min(row->width, SHOWN_VALUES); i++)
            wgf_text_printf(out, "%s%7.4f", i > 0 ? " " : "[", row->embedding[i]);
        wgf_text_printf(out, "%s]  ", row->width > SHOWN_VALUES ? " ..." : "");
    }
    cli_append_escaped(out, row->text, row->length, SHOWN_CHARACTERS, CLI_ONE_LINE);
    wgf_text_printf(out, "\n");
}

wgf_status cli_print_row(const cli_row *row, bool json, wgf_error *error) {
    wgf_text line = {0};
    (json ? append_json : append_readable)(&line, row);
    return cli_write_and_free(&line, error);
}
