// One row of a binary operator.
#include "lab/op.h"

#include <wgflash/ops/binary.h>

static double floor_mod(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static double combine(uint32_t kind, double a, double b) {
    switch (kind) {
    case WGF_BINARY_ADD: return a + b;
    case WGF_BINARY_SUB: return a - b;
    case WGF_BINARY_MUL: return a * b;
    case WGF_BINARY_DIV: return a / b;
    case WGF_BINARY_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    case WGF_BINARY_MAX: return isunordered(a, b) ? NAN : fmax(a, b);
    case WGF_BINARY_MIN: return isunordered(a, b) ? NAN : fmin(a, b);
    case WGF_BINARY_ATAN2: return atan2(a, b);
    case WGF_BINARY_FLOOR_DIV: return isinf(b) && isfinite(a) && a * b < 0 ? -1 : floor(a / b);
    case WGF_BINARY_MOD: return floor_mod(a, b);
    case WGF_BINARY_POW: return a < 0 && floor(b) != b ? NAN : pow(a, b);
    case WGF_BINARY_EQUAL: return a == b;
    case WGF_BINARY_NOT_EQUAL: return a != b;
    case WGF_BINARY_GREATER: return a > b;
    case WGF_BINARY_GREATER_EQUAL: return a >= b;
    case WGF_BINARY_LESS: return a < b;
    case WGF_BINARY_LESS_EQUAL: return a <= b;
    case WGF_BINARY_LOGICAL_AND: return a >= 1 && b >= 1;
    case WGF_BINARY_LOGICAL_OR: return a >= 1 || b >= 1;
    case WGF_BINARY_PRELU: return a < 0 ? a * b : a;
    default: return b >= 0 ? a : a * (b + 1);
    }
}

// What WGSL allows, in units of the result's last place, beyond one rounding.
static double error_units(uint32_t kind, double a, double b, double result) {
    switch (kind) {
    case WGF_BINARY_DIV: return 2.5;
    case WGF_BINARY_SQUARED_DIFFERENCE: return 2;
    case WGF_BINARY_ELU_DER: return 1;
    case WGF_BINARY_ATAN2: return 4096;
    case WGF_BINARY_FLOOR_DIV: return fabs(result) > 0x1p24 ? 2 : 0;
    // The absolute error of a logarithm near 1, its relative error elsewhere, and that of the exponential.
    case WGF_BINARY_POW: return b == 0 || fabs(a) == 1 ? 0 : 4 * fabs(b) + 3 + 5 * fabs(log2(fabs(result)));
    default: return 0;
    }
}

bool lab_binary_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_binary_desc *desc = inputs->desc;
    const double scalar = desc->scalar;
    const double *a = lab_find(inputs, WGF_BINARY_A, row->index);
    const double *b = desc->with_scalar ? &scalar : lab_find(inputs, WGF_BINARY_B, row->index);
    // A step is 0 where the operand is broadcast, or absent.
    uint64_t a_step = inputs->slots[WGF_BINARY_A].dense.strides[3];
    uint64_t b_step = inputs->slots[WGF_BINARY_B].dense.strides[3];
    for (uint64_t i = 0; i < row->length; i++, a += a_step, b += b_step) {
        double want = row->want[i] = combine(desc->kind, *a, *b);
        if (want != 0) row->slack[i] = error_units(desc->kind, *a, *b, want) * LAB_F32_ERROR * fabs(want);
    }
    return true;
}
