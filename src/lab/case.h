// A case as plain data: one operator, with named tensors and attributes. It borrows all that it points to.
#ifndef WGF_LAB_CASE_H
#define WGF_LAB_CASE_H

#include "lab/data.h"

enum { LAB_MAX_RANK = 8 };

typedef struct lab_shape {
    uint32_t rank;
    uint64_t sizes[LAB_MAX_RANK];
} lab_shape;

typedef struct lab_tolerance {
    bool stated; // if not, the reference bounds the error of each element
    double absolute, relative;
} lab_tolerance;

typedef struct lab_tensor {
    const char *name;
    bool output;
    uint32_t dtype;
    lab_shape shape;
    lab_data data; // an output's are the expected values, if it has any
    lab_tolerance tolerance;

    bool has_offset;
    uint64_t offset;                 // bytes
    const struct lab_tensor *anchor; // if not NULL, this tensor starts `shift` bytes after that one
    int64_t shift;
} lab_tensor;

// As on a command line: a number, a name, or numbers with commas between.
typedef struct lab_attr {
    const char *name, *value;
} lab_attr;

typedef enum lab_buffers {
    LAB_SEPARATE, // a buffer for each tensor
    LAB_SHARED,   // one buffer, with guards between the tensors
    LAB_ADJACENT, // one buffer, with nothing between them
} lab_buffers;

// A variant, and knobs as "name=value,name=value". NULL leaves either to the planner.
typedef struct lab_choice {
    const char *variant, *knobs;
} lab_choice;

// The values of a knob that a tuner may try.
typedef struct lab_tunable {
    const char *name;
    const uint32_t *values;
    size_t count;
} lab_tunable;

// A WebGPU limit, and the least that a case needs of it.
typedef struct lab_limit {
    const char *name;
    uint64_t least;
} lab_limit;

// What one run does: arithmetic operations, and bytes read or written.
typedef struct lab_work {
    double flops, bytes;
} lab_work;

enum { LAB_MOST_REPEATS = 100000 };

typedef struct lab_case {
    const char *name, *op;
    const char *source;         // the file that it came from
    const char *preset, *suite; // may be NULL
    const char *skip;           // why it is not to be run, or NULL
    const wgf_desc *desc;       // if not NULL, it stands for the attributes, and nothing is inferred from the tensors
    const lab_attr *attrs;
    const lab_tensor *tensors;
    const lab_limit *limits;
    const lab_tunable *tunables;
    size_t attr_count, tensor_count, limit_count, tunable_count;
    lab_buffers buffers;
    uint32_t repeats; // runs that must give the same bits; 0 means 1
    bool clamped;     // its lengths and page numbers may be wrong, to test that kernels clamp them
    bool specialized; // by wgf_list_specialize
    lab_choice choice;
    lab_work metric; // by the file's own count; 0 where it has none
} lab_case;

#endif
