// Element types on the host: their names in files, and their values as bits.
#ifndef WGF_LAB_TYPES_H
#define WGF_LAB_TYPES_H

#include "kernel/tensor.h"

typedef struct lab_type {
    const char *onnx_name, *safetensors_name;
    uint32_t onnx_number;
    double least, most; // finite
    int mantissa, bias; // of a float: its stored bits, and its exponent's bias. Both are 0 for an integer
} lab_type;

// Indexed by wgf_dtype.
enum { LAB_TYPE_COUNT = WGF_E8M0 + 1 };
extern const lab_type lab_types[LAB_TYPE_COUNT];

// The type that a case file's name stands for, or 0. int64 is narrowed to WGF_I32, and bool is WGF_U8.
uint32_t lab_type_by_name(const char *name);

// Element `index` of a dense tensor at `bytes`, which need not be aligned. Storing rounds to nearest, ties to even.
// Beyond its range, f32, f16 and bf16 give an infinity, and the other types their largest value.
void lab_store_at(uint32_t dtype, double value, uint8_t *bytes, uint64_t index);
double lab_load_at(uint32_t dtype, const uint8_t *bytes, uint64_t index);

// The same, as bits.
void lab_store_code(uint32_t dtype, uint32_t code, uint8_t *bytes, uint64_t index);
uint32_t lab_load_code(uint32_t dtype, const uint8_t *bytes, uint64_t index);

static inline void lab_store(uint32_t dtype, double value, uint8_t *element) {
    lab_store_at(dtype, value, element, 0);
}

static inline double lab_load(uint32_t dtype, const uint8_t *element) {
    return lab_load_at(dtype, element, 0);
}

// What storing and then loading gives.
double lab_round(uint32_t dtype, double value);

// The distance between neighbouring values of a floating-point type near `value`, as if it had no largest.
double lab_spacing(uint32_t dtype, double value);

#endif
