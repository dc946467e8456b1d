#include "base/half.h"

typedef union {
    uint32_t bits;
    float value;
} word;

float wgf_f16_to_float(uint16_t bits) {
    uint32_t magnitude = bits & 0x7FFFU;
    word result;
    if (magnitude < 0x400) {
        result.value = (float)magnitude * 0x1p-24F;
    } else {
        uint32_t rebias = magnitude >= 0x7C00 ? 255 - 31 : 127 - 15;
        result.bits = (magnitude << 13) + (rebias << 23);
    }
    result.bits |= (bits & 0x8000U) << 16;
    return result.value;
}

float wgf_bf16_to_float(uint16_t bits) {
    return (word){.bits = (uint32_t)bits << 16}.value;
}

uint16_t wgf_float_to_f16(float value) {
    word x = {.value = value};
    uint32_t sign = (x.bits >> 16) & 0x8000U;
    x.bits &= 0x7FFFFFFFU;
    if (x.bits > 0x7F800000U) return (uint16_t)(sign | 0x7E00U);
    if (x.value >= 65520.0F) return (uint16_t)(sign | 0x7C00U);
    if (x.value < 0x1p-14F) {
        // The last bit of a float near 0.5 is worth 2^-24, as a subnormal's is: the addition does the rounding.
        x.value += 0.5F;
        return (uint16_t)(sign | (x.bits & 0x7FFU));
    }
    uint32_t rounded = x.bits + 0xFFFU + ((x.bits >> 13) & 1U);
    return (uint16_t)(sign | ((rounded >> 13) - ((127U - 15U) << 10)));
}

uint16_t wgf_float_to_bf16(float value) {
    uint32_t bits = (word){.value = value}.bits;
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U) return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}
