#include "lab/data.h"

#include "base/half.h"
#include "base/sizes.h"
#include "kernel/tensor.h"

#include <math.h>
#include <string.h>

// Random values repeat, so that a gigabyte of them costs no more to make than a megabyte. The period is prime, so
// that no two nearby rows of any shape are alike.
enum { RANDOM_PERIOD = 262139 };

// SplitMix64's output function.
uint64_t lab_hash(uint64_t bits) {
    bits += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

// Strictly between 0 and 1.
static double uniform(uint64_t bits) {
    return ((double)(uint32_t)bits + 0.5) * 0x1p-32;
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
    case LAB_BYTES: return lab_load(dtype, data->bytes + index * wgf_dtype_bytes(dtype));
    default: return 0;
    }
}

uint64_t lab_data_period(const lab_data *data, uint64_t count) {
    if (count == 0 || data->kind == LAB_NO_DATA) return 1;
    if (data->kind == LAB_CYCLE) return wgf_min(count, data->value_count);
    if (data->kind == LAB_NORMAL || data->kind == LAB_RANDINT) return wgf_min(count, RANDOM_PERIOD);
    return count;
}

typedef union any_element {
    float f32;
    uint16_t f16;
    int32_t i32;
} any_element;

void lab_store(uint32_t dtype, double value, uint8_t *element) {
    any_element any;
    switch (dtype) {
    case WGF_F16: any.f16 = wgf_float_to_f16((float)value); break;
    case WGF_BF16: any.f16 = wgf_float_to_bf16((float)value); break;
    case WGF_U8: *element = (uint8_t)fmin(fmax(rint(value), 0), UINT8_MAX); return;
    case WGF_I32: any.i32 = (int32_t)fmin(fmax(rint(value), INT32_MIN), INT32_MAX); break;
    default: any.f32 = (float)value;
    }
    memcpy(element, &any, wgf_dtype_bytes(dtype));
}

double lab_load(uint32_t dtype, const uint8_t *element) {
    any_element any;
    if (dtype == WGF_U8) return *element;
    if (wgf_dtype_bytes(dtype) == sizeof any.f16) {
        memcpy(&any.f16, element, sizeof any.f16);
        return dtype == WGF_F16 ? wgf_f16_to_float(any.f16) : wgf_bf16_to_float(any.f16);
    }
    memcpy(&any, element, sizeof any);
    return dtype == WGF_I32 ? (double)any.i32 : (double)any.f32;
}

double lab_round(uint32_t dtype, double value) {
    uint8_t element[sizeof(any_element)] = {0};
    lab_store(dtype, value, element);
    return lab_load(dtype, element);
}
