#include "lab/types.h"

#include "base/half.h"

#include <float.h>
#include <math.h>
#include <string.h>

// safetensors has no integers of under 8 bits: those four names are ours.
const lab_type lab_types[LAB_TYPE_COUNT] = {
    [0] = {"", "", 0, 0, 0, 0, 0},
    [WGF_F32] = {"float32", "F32", 1, -FLT_MAX, FLT_MAX, 23, 127},
    [WGF_F16] = {"float16", "F16", 10, -65504, 65504, 10, 15},
    [WGF_BF16] = {"bfloat16", "BF16", 16, -0x1.FEp127, 0x1.FEp127, 7, 127},
    [WGF_I32] = {"int32", "I32", 6, INT32_MIN, INT32_MAX, 0, 0},
    [WGF_U8] = {"uint8", "U8", 2, 0, UINT8_MAX, 0, 0},
    [WGF_I8] = {"int8", "I8", 3, INT8_MIN, INT8_MAX, 0, 0},
    [WGF_U16] = {"uint16", "U16", 4, 0, UINT16_MAX, 0, 0},
    [WGF_I16] = {"int16", "I16", 5, INT16_MIN, INT16_MAX, 0, 0},
    [WGF_U4] = {"uint4", "U4", 21, 0, 15, 0, 0},
    [WGF_I4] = {"int4", "I4", 22, -8, 7, 0, 0},
    [WGF_U2] = {"uint2", "U2", 25, 0, 3, 0, 0},
    [WGF_I2] = {"int2", "I2", 26, -2, 1, 0, 0},
    [WGF_E4M3FN] = {"float8e4m3fn", "F8_E4M3", 17, -448, 448, 3, 7},
    [WGF_E4M3FNUZ] = {"float8e4m3fnuz", "F8_E4M3FNUZ", 18, -240, 240, 3, 8},
    [WGF_E5M2] = {"float8e5m2", "F8_E5M2", 19, -57344, 57344, 2, 15},
    [WGF_E5M2FNUZ] = {"float8e5m2fnuz", "F8_E5M2FNUZ", 20, -57344, 57344, 2, 16},
    [WGF_E2M1] = {"float4e2m1", "F4", 23, -6, 6, 1, 1},
    [WGF_E8M0] = {"float8e8m0", "F8_E8M0", 24, 0x1p-127, 0x1p127, 0, 127},
};

enum { E5M2_INFINITY = 0x7C, FLOAT8_NAN = 0x7F, FNUZ_NAN = 0x80, E8M0_NAN = 0xFF };

uint32_t lab_type_by_name(const char *name) {
    if (strcmp(name, "int64") == 0) return WGF_I32;
    if (strcmp(name, "bool") == 0) return WGF_U8;
    for (uint32_t dtype = 1; dtype < LAB_TYPE_COUNT; dtype++) {
        if (strcmp(name, lab_types[dtype].onnx_name) == 0 || strcmp(name, wgf_dtype_names[dtype]) == 0) return dtype;
    }
    return 0;
}

double lab_spacing(uint32_t dtype, double value) {
    const lab_type *type = &lab_types[dtype];
    return ldexp(1, ilogb(fmax(fabs(value), ldexp(1, 1 - type->bias))) - type->mantissa);
}

// ---- Signed floats of 8 and 4 bits

static bool is_fnuz(uint32_t dtype) {
    return dtype == WGF_E4M3FNUZ || dtype == WGF_E5M2FNUZ;
}

static double decode_small_float(uint32_t dtype, uint32_t code) {
    const lab_type *type = &lab_types[dtype];
    uint32_t sign = 1U << (wgf_dtype_bits(dtype) - 1), magnitude = code % sign, one = 1U << type->mantissa;
    int exponent = (int)(magnitude / one);
    double value = exponent == 0 ? ldexp(magnitude, 1 - type->bias - type->mantissa)
                                 : ldexp(one + magnitude % one, exponent - type->bias - type->mantissa);
    if (value > type->most) value = dtype == WGF_E5M2 && magnitude == E5M2_INFINITY ? INFINITY : NAN;
    if (is_fnuz(dtype) && code == FNUZ_NAN) return NAN;
    return code & sign ? -value : value;
}

static uint32_t encode_small_float(uint32_t dtype, double value) {
    const lab_type *type = &lab_types[dtype];
    if (isnan(value) && dtype == WGF_E2M1) value = type->most;
    if (isnan(value)) return is_fnuz(dtype) ? FNUZ_NAN : FLOAT8_NAN;
    // Codes count steps: those of each lower exponent, and then those of this one.
    double size = fmin(fabs(value), type->most), step = lab_spacing(dtype, size);
    uint32_t lower_exponents = (uint32_t)ilogb(step / lab_spacing(dtype, 0));
    uint32_t magnitude = (lower_exponents << type->mantissa) + (uint32_t)rint(size / step);
    if (isinf(value) && dtype == WGF_E5M2) magnitude = E5M2_INFINITY;
    bool negative = signbit(value) && (magnitude != 0 || !is_fnuz(dtype));
    return magnitude | (uint32_t)negative << (wgf_dtype_bits(dtype) - 1);
}

// ---- Every type

typedef union word {
    float value;
    uint32_t bits;
} word;

static double decode(uint32_t dtype, uint32_t code) {
    const lab_type *type = &lab_types[dtype];
    switch (dtype) {
    case WGF_F32: return (word){.bits = code}.value;
    case WGF_F16: return wgf_f16_to_float((uint16_t)code);
    case WGF_BF16: return wgf_bf16_to_float((uint16_t)code);
    case WGF_E8M0: return code == E8M0_NAN ? NAN : ldexp(1, (int)code - type->bias);
    default:
        if (!wgf_dtype_is_integer(dtype)) return decode_small_float(dtype, code);
        return code > type->most ? code + 2 * type->least : code;
    }
}

static uint32_t encode(uint32_t dtype, double value) {
    const lab_type *type = &lab_types[dtype];
    switch (dtype) {
    case WGF_F32: return (word){.value = (float)value}.bits;
    case WGF_F16: return wgf_float_to_f16((float)value);
    case WGF_BF16: return wgf_float_to_bf16((float)value);
    case WGF_E8M0: // from 1.5 times a power of two on, the next is nearer
        if (isnan(value)) return E8M0_NAN;
        return (uint32_t)(ilogb(fmin(fmax(value, type->least), type->most) * 4 / 3) + type->bias);
    default:
        if (!wgf_dtype_is_integer(dtype)) return encode_small_float(dtype, value);
        return (uint32_t)(int32_t)fmin(fmax(rint(value), type->least), type->most);
    }
}

void lab_store_code(uint32_t dtype, uint32_t code, uint8_t *bytes, uint64_t index) {
    uint32_t bits = wgf_dtype_bits(dtype);
    uint8_t *first = bytes + index * bits / 8;
    if (bits < 8) {
        uint32_t shift = index * bits % 8, mask = ((1U << bits) - 1) << shift;
        *first = (uint8_t)((*first & ~mask) | (code << shift & mask));
    }
    for (uint32_t i = 0; i < bits / 8; i++)
        first[i] = (uint8_t)(code >> 8 * i);
}

uint32_t lab_load_code(uint32_t dtype, const uint8_t *bytes, uint64_t index) {
    uint32_t bits = wgf_dtype_bits(dtype), code = 0;
    const uint8_t *first = bytes + index * bits / 8;
    if (bits < 8) return (*first >> (index * bits % 8)) & ((1U << bits) - 1);
    for (uint32_t i = 0; i < bits / 8; i++)
        code |= (uint32_t)first[i] << 8 * i;
    return code;
}

void lab_store_at(uint32_t dtype, double value, uint8_t *bytes, uint64_t index) {
    lab_store_code(dtype, encode(dtype, value), bytes, index);
}

double lab_load_at(uint32_t dtype, const uint8_t *bytes, uint64_t index) {
    return decode(dtype, lab_load_code(dtype, bytes, index));
}

double lab_round(uint32_t dtype, double value) {
    uint8_t element[sizeof(word)] = {0};
    lab_store(dtype, value, element);
    return lab_load(dtype, element);
}
