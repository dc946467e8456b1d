// 16-bit floats on the host.
#ifndef WGF_BASE_HALF_H
#define WGF_BASE_HALF_H

#include <stdint.h>

float wgf_f16_to_float(uint16_t bits);
float wgf_bf16_to_float(uint16_t bits);

// Rounds to nearest, ties to even; beyond the range, gives an infinity.
uint16_t wgf_float_to_f16(float value);
uint16_t wgf_float_to_bf16(float value);

#endif
