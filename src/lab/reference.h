// What an operator's reference.c defines, and the helpers that it has. A reference computes in float64, one row at a
// time, from values in the shapes of the public header; it knows nothing of strides, offsets or tiles.
#ifndef WGF_LAB_REFERENCE_H
#define WGF_LAB_REFERENCE_H

#include "base/array.h"
#include "kernel/problem.h"

#include <math.h>
#include <stdlib.h>

// One slot's values, already rounded to its type. Element i of `dense` is number i % period.
typedef struct lab_input {
    wgf_tensor dense;
    uint64_t period;
    double *values; // they run on for a row past the period, so that every row is contiguous
    uint8_t *bytes; // one period, as the GPU holds it
} lab_input;

typedef struct lab_inputs {
    const void *desc; // with its defaults filled in
    lab_input slots[WGF_MAX_SLOTS];
} lab_inputs;

enum { LAB_MEMO_ROWS = 4 };

// A row of an output, to be filled in. `want` and `slack` start as zeros.
typedef struct lab_row {
    uint32_t slot;
    uint64_t index[WGF_MAX_RANK]; // of its first element
    uint64_t length;
    double *want;
    double *slack; // the error that a right kernel may have, before it rounds to the output's type
    double *got;   // what the kernel gave. Where several answers are right, a reference wants this one if it is
    double *memo;  // LAB_MEMO_ROWS * length values, for work that rows share: zeros at an output's first row, then kept
} lab_row;

// Free `want` afterwards, which holds all the arrays. It is NULL if the host is out of memory.
static inline lab_row lab_row_create(uint32_t slot, uint64_t length) {
    double *memory = wgf_allocate((3 + LAB_MEMO_ROWS) * length, sizeof(double));
    if (!memory) return (lab_row){0};
    return (lab_row){.slot = slot,
                     .length = length,
                     .want = memory,
                     .slack = memory + length,
                     .got = memory + 2 * length,
                     .memo = memory + 3 * length};
}

// False if the operator leaves this row alone. For a single element, this slack says so.
#define LAB_LEFT_ALONE (-1.0)
typedef bool lab_reference(const lab_inputs *inputs, const lab_row *row);

const double *lab_find(const lab_inputs *inputs, uint32_t slot, const uint64_t index[WGF_MAX_RANK]);

// A row of an input, given its leading indices; and one element, given all. Only the latter suits a tensor that may be
// broadcast along its last axis.
#define LAB_ROW(inputs, slot, ...) lab_find(inputs, slot, (const uint64_t[WGF_MAX_RANK]){__VA_ARGS__})
#define LAB_AT(inputs, slot, ...) (*LAB_ROW(inputs, slot, __VA_ARGS__))

typedef struct lab_span {
    uint64_t first, count;
} lab_span;

// The tokens of one sequence, from an input of offsets that are clamped to `capacity`.
lab_span lab_sequence(const lab_inputs *inputs, uint32_t slot, uint64_t sequence, uint64_t capacity);

// How many of `rows` an input of live rows leaves; all, if it is absent.
uint64_t lab_live_rows(const lab_inputs *inputs, uint32_t slot, uint64_t rows);

// The relative error of one operation in f32, whose rounding WGSL lets go either way; and of rounding to nearest f16.
#define LAB_F32_ERROR 0x1p-23
#define LAB_F16_ERROR 0x1p-11

// The error of an f32 sum of `count` terms, relative to the sum of their magnitudes. The roundings add up like a random
// walk, whatever the order; the constant covers forming the terms.
static inline double lab_sum_error(uint64_t count) {
    return (2 + sqrt((double)count)) * LAB_F32_ERROR;
}

// What the option f16_runs adds to a sum of `count` terms whose magnitudes add up to `magnitude`: the same estimate
// for one run, and the spacing of f16's smallest values.
static inline double lab_f16_runs_error(double magnitude, uint64_t count) {
    return magnitude * (2 + sqrt(WGF_F16_RUN)) * LAB_F16_ERROR + (double)count * 0x1p-25;
}

#endif
