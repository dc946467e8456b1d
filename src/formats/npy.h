// NumPy's .npy format, for an f32 matrix whose rows come a few at a time. The file appears whole or not at all.
#ifndef WGF_FORMATS_NPY_H
#define WGF_FORMATS_NPY_H

#include "formats/output.h"

typedef struct wgf_npy {
    wgf_output *output; // close it with wgf_output_close, even after a failure
    uint64_t rows;
    uint32_t columns;
} wgf_npy;

// Refuses a pipe, since the count of rows is written last, at the start. Set `columns` before adding rows.
wgf_status wgf_npy_open(const char *path, wgf_npy *file, wgf_error *error);
wgf_status wgf_npy_append(wgf_npy *file, const float *values, size_t rows, wgf_error *error);
wgf_status wgf_npy_commit(wgf_npy *file, wgf_error *error);

#endif
