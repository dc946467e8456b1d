// The host's side of wgsl/philox.wgsl.jinja, for references.
#ifndef WGF_LAB_PHILOX_H
#define WGF_LAB_PHILOX_H

#include "lab/reference.h"

typedef struct lab_random {
    uint64_t seed, offset;
} lab_random;

// The state in an input of i32 [4].
lab_random lab_random_of(const lab_inputs *inputs, uint32_t slot);

// Dropout's byte for one element. `plane` is batch * heads + head.
uint8_t lab_philox_byte(lab_random random, uint64_t plane, uint64_t row, uint64_t column);

#endif
