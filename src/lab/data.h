// Recipes for a tensor's values.
#ifndef WGF_LAB_DATA_H
#define WGF_LAB_DATA_H

#include "lab/types.h"

#include <stddef.h>

typedef enum lab_data_kind {
    LAB_NO_DATA,
    LAB_CYCLE,    // `values`, repeated if they are fewer than the elements
    LAB_LINSPACE, // from `low` to `high`, both included
    LAB_WAVES,    // offset + scale * (sin(i * sin_step) + cos(i * cos_step) / 2)
    LAB_NORMAL,   // offset + scale * a normal deviate
    LAB_RANDINT,  // whole numbers from `low` to `high`, both included
    LAB_SHUFFLE,  // each index once, in a random order
    LAB_BYTES,    // the elements themselves, at `bytes`
} lab_data_kind;

typedef struct lab_data {
    lab_data_kind kind;
    const double *values;
    size_t value_count;
    const uint8_t *bytes;
    double low, high, scale, offset, sin_step, cos_step;
    uint64_t seed;
} lab_data;

// Element `index` of `count`, before it is rounded to `dtype`.
double lab_data_at(const lab_data *data, uint32_t dtype, uint64_t index, uint64_t count);

// How many of `count` elements come before the values repeat; at least 1.
uint64_t lab_data_period(const lab_data *data, uint64_t count);

// Well-mixed bits, the same for the same argument.
uint64_t lab_hash(uint64_t bits);

#endif
