#include "formats/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// Room for any shape, and a multiple of the 64 bytes that NumPy aligns data to.
enum { HEADER_BYTES = 128, PREAMBLE_BYTES = 10 };

static wgf_status write_header(const wgf_npy *file, wgf_error *error) {
    char header[HEADER_BYTES] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES - PREAMBLE_BYTES, 0};
    int end =
        PREAMBLE_BYTES + snprintf(header + PREAMBLE_BYTES, HEADER_BYTES - PREAMBLE_BYTES,
                                  "{'descr': '<f4', 'fortran_order': False, 'shape': (%" PRIu64 ", %" PRIu32 "), }",
                                  file->rows, file->columns);
    memset(header + end, ' ', (size_t)(HEADER_BYTES - end));
    header[HEADER_BYTES - 1] = '\n';
    WGF_TRY(wgf_output_rewind(file->output, error));
    return wgf_output_write(file->output, header, sizeof header, error);
}

wgf_status wgf_npy_open(const char *path, wgf_npy *file, wgf_error *error) {
    *file = (wgf_npy){0};
    WGF_TRY(wgf_output_open(path, &file->output, error));
    if (wgf_output_rewind(file->output, error) != WGF_OK)
        return wgf_fail(error, WGF_INVALID, "%s: a .npy file cannot be written to a pipe or a terminal", path);
    return write_header(file, error);
}

wgf_status wgf_npy_append(wgf_npy *file, const float *values, size_t rows, wgf_error *error) {
    file->rows += rows;
    return wgf_output_write(file->output, values, rows * file->columns * sizeof *values, error);
}

wgf_status wgf_npy_commit(wgf_npy *file, wgf_error *error) {
    WGF_TRY(write_header(file, error));
    return wgf_output_commit(file->output, error);
}
