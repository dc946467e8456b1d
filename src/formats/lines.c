#include "formats/lines.h"

#include "formats/encoding.h"
#include "formats/file.h"
#include "formats/tokenizer/unicode.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 16, LONGEST_MARK = 4, BYTE_ORDER_MARK = 0xFEFF, DOS_END_OF_FILE = 0x1A };

struct wgf_lines {
    const char *name;
    int descriptor;
    wgf_encoding encoding; // its unit is 0 until it is known
    char raw[CHUNK_BYTES]; // read, and not yet decoded
    size_t raw_length;
    wgf_text text;         // decoded
    size_t start, scanned; // within `text`: the next line's start, and how far it is known to have no end
    uint64_t number;       // of the lines taken
    bool after_cr, ended;
};

static wgf_status unreadable(const wgf_lines *lines, wgf_error *error) {
    return wgf_fail(error, WGF_INVALID, "%s: cannot be read: %s", lines->name, strerror(errno));
}

static void decode(wgf_lines *lines) {
    size_t used = 0;
    if (lines->encoding.unit == 0) {
        bool typed_line =
            lines->raw_length > 0 && (uint8_t)lines->raw[0] < 0xFE && lines->raw[lines->raw_length - 1] == '\n';
        if (lines->raw_length < LONGEST_MARK && !lines->ended && !typed_line) return;
        lines->encoding = wgf_encoding_detect(lines->raw, lines->raw_length);
        used = lines->encoding.mark;
    }
    used +=
        wgf_encoding_decode(lines->encoding, lines->raw + used, lines->raw_length - used, lines->ended, &lines->text);
    lines->raw_length -= used;
    memmove(lines->raw, lines->raw + used, lines->raw_length);
}

static wgf_status read_more(wgf_lines *lines, int patience, wgf_error *error) {
    struct pollfd input = {.fd = lines->descriptor, .events = POLLIN};
    if (poll(&input, 1, patience) == 0) return WGF_PENDING;
    ssize_t length = read(lines->descriptor, lines->raw + lines->raw_length, sizeof lines->raw - lines->raw_length);
    if (length < 0) return errno == EINTR || errno == EAGAIN ? WGF_OK : unreadable(lines, error);
    lines->raw_length += (size_t)length;
    lines->ended = length == 0;
    if (lines->start > 0) {
        lines->text.length -= lines->start;
        lines->scanned -= lines->start;
        memmove(lines->text.data, lines->text.data + lines->start, lines->text.length);
        lines->start = 0;
    }
    decode(lines);
    return lines->text.failed ? wgf_fail_memory(error) : WGF_OK;
}

// Moves `scanned` to the end of the next line. False if it has not been read yet.
static bool find_end(wgf_lines *lines) {
    const char *text = lines->text.data;
    if (lines->after_cr && lines->start < lines->text.length) {
        if (text[lines->start] == '\n') lines->scanned = ++lines->start;
        lines->after_cr = false;
    }
    while (lines->scanned < lines->text.length && text[lines->scanned] != '\n' && text[lines->scanned] != '\r')
        lines->scanned++;
    return lines->scanned < lines->text.length || lines->ended;
}

static wgf_status take_line(wgf_lines *lines, int patience, wgf_line *line, wgf_error *error) {
    while (!find_end(lines) && lines->scanned - lines->start <= WGF_MAX_LINE_BYTES)
        WGF_TRY(read_more(lines, patience, error));
    *line = (wgf_line){0};
    if (lines->start == lines->text.length) return WGF_OK;
    *line = (wgf_line){lines->text.data + lines->start, lines->scanned - lines->start, ++lines->number};
    if (lines->scanned < lines->text.length) lines->after_cr = lines->text.data[lines->scanned++] == '\r';
    lines->start = lines->scanned;
    return WGF_OK;
}

static wgf_status check_line(const wgf_lines *lines, const wgf_line *line, wgf_error *error) {
    if (line->length > WGF_MAX_LINE_BYTES) {
        return wgf_fail(error, WGF_INVALID, "%s: line %" PRIu64 " is longer than the limit of %d MiB", lines->name,
                        line->number, WGF_MAX_LINE_BYTES >> 20);
    }
    return wgf_blame(lines->name, wgf_encoding_check(lines->encoding, line->text, line->length, line->number, error),
                     error);
}

static bool is_blank(const wgf_line *line) {
    for (size_t at = 0; at < line->length;) {
        int32_t code_point = wgf_utf8_next(line->text, line->length, &at);
        if (!wgf_is_space(code_point) && code_point != BYTE_ORDER_MARK && code_point != DOS_END_OF_FILE) return false;
    }
    return true;
}

wgf_status wgf_lines_next(wgf_lines *lines, int patience, wgf_line *line, wgf_error *error) {
    do {
        WGF_TRY(take_line(lines, patience, line, error));
        WGF_TRY(check_line(lines, line, error));
    } while (line->text && is_blank(line));
    return WGF_OK;
}

static wgf_status check_ahead(wgf_lines *lines, wgf_error *error) {
    struct stat about;
    if (lines->descriptor < 0 || fstat(lines->descriptor, &about) != 0) return unreadable(lines, error);
    if (S_ISDIR(about.st_mode))
        return wgf_fail(error, WGF_INVALID, "%s: this is a folder, not a text file", lines->name);
    off_t origin = S_ISREG(about.st_mode) ? lseek(lines->descriptor, 0, SEEK_CUR) : -1;
    if (origin < 0) return WGF_OK;
    wgf_line line;
    do {
        WGF_TRY(wgf_lines_next(lines, WGF_NO_HURRY, &line, error));
    } while (line.text);
    wgf_text_free(&lines->text);
    *lines = (wgf_lines){.name = lines->name, .descriptor = lines->descriptor};
    return lseek(lines->descriptor, origin, SEEK_SET) == origin ? WGF_OK : unreadable(lines, error);
}

wgf_status wgf_lines_open(const char *path, wgf_lines **lines, wgf_error *error) {
    *lines = calloc(1, sizeof **lines);
    if (!*lines) return wgf_fail_memory(error);
    (*lines)->name = path ? path : "standard input";
    (*lines)->descriptor = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    wgf_status status = check_ahead(*lines, error);
    if (status != WGF_OK) {
        wgf_lines_close(*lines);
        *lines = NULL;
    }
    return status;
}

void wgf_lines_close(wgf_lines *lines) {
    if (!lines) return;
    if (lines->descriptor >= 0) close(lines->descriptor);
    wgf_text_free(&lines->text);
    free(lines);
}
