#include "print.h"

#include "formats/encoding.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

// Control characters, line separators, and the marks that reorder what follows them.
static bool steers_terminal(int32_t c) {
    return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

void cli_append_escaped(wgf_text *out, const char *text, size_t length, size_t most_characters, cli_escaping escaping) {
    size_t at = 0;
    for (size_t count = 0; at < length && count < most_characters; count++) {
        int32_t c = wgf_utf8_next(text, length, &at);
        if (c == '\t' && escaping == CLI_ONE_LINE) c = ' ';
        bool is_layout = escaping == CLI_LINES && (c == '\t' || c == '\n');
        if (steers_terminal(c) && !is_layout) {
            wgf_text_printf(out, "\\u%04x", (unsigned)c);
            continue;
        }
        if (escaping == CLI_JSON && (c == '"' || c == '\\')) wgf_utf8_append(out, '\\');
        wgf_utf8_append(out, c);
    }
    if (at < length) wgf_text_printf(out, "...");
}

void cli_make_printable(wgf_error *error) {
    wgf_text sentence = {0};
    cli_append_escaped(&sentence, error->message, strlen(error->message), SIZE_MAX, CLI_ONE_LINE);
    wgf_error_set(error, error->status, "%s", wgf_text_string(&sentence));
    wgf_text_free(&sentence);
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

wgf_status cli_write_and_free(wgf_text *text, wgf_error *error) {
    wgf_status status = text->failed ? wgf_fail_memory(error) : write_whole(text, error);
    wgf_text_free(text);
    return status;
}
