// Rows for people and for programs. In both, a user's text stays text.
#include "embed.h"

#include "base/sizes.h"
#include "formats/encoding.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SHOWN_VALUES = 4, SHOWN_CHARACTERS = 200 };

// Control characters, line separators, and the marks that reorder what follows them.
static bool steers_terminal(int32_t c) {
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

static void append_escaped(wgf_text *out, const char *text, size_t length, size_t most_characters, bool json) {
    size_t at = 0;
    for (size_t count = 0; at < length && count < most_characters; count++) {
        int32_t c = wgf_utf8_next(text, length, &at);
        if (c == '\t' && !json) c = ' ';
        if (steers_terminal(c)) {
            wgf_text_printf(out, "\\u%04x", (unsigned)c);
            continue;
        }
        if (json && (c == '"' || c == '\\')) wgf_utf8_append(out, '\\');
        wgf_utf8_append(out, c);
    }
    if (at < length) wgf_text_printf(out, "...");
}

void cli_make_printable(wgf_error *error) {
    wgf_text sentence = {0};
    append_escaped(&sentence, error->message, strlen(error->message), SIZE_MAX, false);
    wgf_error_set(error, error->status, "%s", wgf_text_string(&sentence));
    wgf_text_free(&sentence);
}

static void append_json(wgf_text *out, const cli_row *row) {
    wgf_text_printf(out, "{\"line\": %" PRIu64 ", \"text\": \"", row->line);
    append_escaped(out, row->text, row->length, SIZE_MAX, true);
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
    append_escaped(out, row->text, row->length, SHOWN_CHARACTERS, false);
    wgf_text_printf(out, "\n");
}

// stdio would split a long line at the size of its buffer, and Ctrl-C could then leave half of one in a file.
static wgf_status write_whole(const wgf_text *line, wgf_error *error) {
    for (size_t at = 0; at < line->length;) {
        ssize_t written = write(STDOUT_FILENO, line->data + at, line->length - at);
        if (written < 0) return wgf_fail(error, WGF_FAILED, "standard output cannot be written: %s", strerror(errno));
        at += (size_t)written;
    }
    return WGF_OK;
}

wgf_status cli_print_row(const cli_row *row, bool json, wgf_error *error) {
    wgf_text line = {0};
    (json ? append_json : append_readable)(&line, row);
    wgf_status status = line.failed ? wgf_fail_memory(error) : write_whole(&line, error);
    wgf_text_free(&line);
    return status;
}
