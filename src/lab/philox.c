#include "lab/philox.h"

// Philox-4x32 with 7 rounds, in place.
static void philox(uint32_t counter[4], uint64_t key) {
    uint32_t k0 = (uint32_t)key, k1 = (uint32_t)(key >> 32);
    for (int i = 0; i < 7; i++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
        uint64_t p0 = UINT64_C(0xD2511F53) * counter[0], p1 = UINT64_C(0xCD9E8D57) * counter[2];
        counter[0] = (uint32_t)(p1 >> 32) ^ counter[1] ^ k0;
        counter[1] = (uint32_t)p1;
        counter[2] = (uint32_t)(p0 >> 32) ^ counter[3] ^ k1;
        counter[3] = (uint32_t)p0;
    }
}

static uint64_t join_words(const double *words) {
    return (uint32_t)(int32_t)words[0] | (uint64_t)(uint32_t)(int32_t)words[1] << 32;
}

lab_random lab_random_of(const lab_inputs *inputs, uint32_t slot) {
    const double *words = LAB_ROW(inputs, slot, 0);
    return (lab_random){join_words(words), join_words(words + 2)};
}

uint8_t lab_philox_byte(lab_random random, uint64_t plane, uint64_t row, uint64_t column) {
    uint64_t place = random.offset + 64 * plane + 32 * (row / 8 % 2) + column % 32;
    uint32_t words[] = {(uint32_t)place, (uint32_t)(place >> 32), (uint32_t)(row / 32), (uint32_t)(column / 32)};
    philox(words, random.seed);
    uint64_t byte = 8 * (row / 16 % 2) + row % 8;
    return (uint8_t)(words[byte / 4] >> (byte % 4 * 8));
}
