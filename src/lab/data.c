#include "lab/data.h"

#include "base/scramble.h"
#include "base/sizes.h"

#include <math.h>

// Random values repeat, so that a gigabyte of them costs no more to make than a megabyte. The period is prime, so
// that no two nearby rows of any shape are alike.
enum { RANDOM_PERIOD = 262139 };

uint64_t lab_hash(uint64_t bits) {
    return wgf_scramble(bits);
}

// Strictly between 0 and 1.
static double uniform(uint64_t bits) {
    return ((double)(uint32_t)bits + 0.5) * 0x1p-32;
}

// A bijection on numbers of some bits, applied until the result is below `count` again.
static uint64_t shuffled(uint64_t index, uint64_t count, uint64_t seed) {
    uint64_t mask = wgf_ceil_pow2(count) - 1, shift = 1;
    while (mask >> (2 * shift) != 0)
        shift++;
    do {
        for (uint64_t round = 0; round < 4; round++) {
            index = (index * (lab_hash(seed + round) | 1) + lab_hash(seed - round)) & mask;
            index ^= index >> shift;
        }
    } while (index >= count);
    return index;
}

double lab_data_at(const lab_data *data, uint32_t dtype, uint64_t index, uint64_t count) {
    uint64_t bits = lab_hash(lab_hash(data->seed) + index % RANDOM_PERIOD);
    double i = (double)index;
    switch (data->kind) {
    case LAB_CYCLE: return data->values[index % data->value_count];
    case LAB_LINSPACE: return index == 0 ? data->low : data->low + (data->high - data->low) * i / (double)(count - 1);
    case LAB_WAVES: return data->offset + data->scale * (sin(i * data->sin_step) + cos(i * data->cos_step) / 2);
    case LAB_NORMAL: // by Box and Muller's transform
        return data->offset + data->scale * sqrt(-2 * log(uniform(bits))) * cos(2 * M_PI * uniform(bits >> 32));
    case LAB_RANDINT: return data->low + floor(uniform(bits) * (data->high - data->low + 1));
    case LAB_SHUFFLE: return (double)shuffled(index, count, data->seed);
    case LAB_BYTES: return lab_load_at(dtype, data->bytes, index);
    default: return 0;
    }
}

uint64_t lab_data_period(const lab_data *data, uint64_t count) {
    if (count == 0 || data->kind == LAB_NO_DATA) return 1;
    if (data->kind == LAB_CYCLE) return wgf_min(count, data->value_count);
    if (data->kind == LAB_NORMAL || data->kind == LAB_RANDINT) return wgf_min(count, RANDOM_PERIOD);
    return count;
}
