// read_lines [FILE]: prints the number and the bytes, in hexadecimal, of each line that `wgflash embed` would embed.
#include "formats/lines.h"

#include <inttypes.h>
#include <stdio.h>

static wgf_status print_lines(wgf_lines *lines, wgf_error *error) {
    for (;;) {
        wgf_line line;
        WGF_TRY(wgf_lines_next(lines, WGF_NO_HURRY, &line, error));
        if (!line.text) return WGF_OK;
        printf("%" PRIu64 " ", line.number);
        for (size_t i = 0; i < line.length; i++)
            printf("%02x", (uint8_t)line.text[i]);
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    wgf_error error;
    wgf_lines *lines = NULL;
    wgf_status status = wgf_lines_open(argc > 1 ? argv[1] : NULL, &lines, &error);
    if (status == WGF_OK) status = print_lines(lines, &error);
    wgf_lines_close(lines);
    if (status != WGF_OK) fprintf(stderr, "%s\n", error.message);
    return status == WGF_OK ? 0 : 2;
}
