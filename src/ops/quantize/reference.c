// One row of a quantization. It is exact: a quotient in float64 rounds to the same f32, f16 or bf16 as the true one.
#include "lab/linear.h"

static double to_float8(const wgf_linear_desc *desc, double steps) {
    double most = lab_types[desc->out_dtype].most, spacing = lab_spacing(desc->out_dtype, fmin(fabs(steps), most));
    double rounded = rint(steps / spacing) * spacing;
    if (isnan(rounded) || fabs(rounded) <= most) return rounded;
    if (!desc->unsaturated) return copysign(most, steps);
    return desc->out_dtype == WGF_E5M2 ? copysign(INFINITY, steps) : NAN;
}

// Rounds once, where lab_round alone would go through an f32. A large number keeps f16's digits, but not its range.
static double to_precision(const wgf_linear_desc *desc, double x) {
    if (!isfinite(x)) return x;
    double spacing = lab_spacing(desc->precision, x), rounded = rint(x / spacing) * spacing;
    return desc->precision == WGF_F16 ? rounded : lab_round(desc->precision, rounded);
}

bool lab_quantize_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_linear_desc *desc = inputs->desc;
    for (uint64_t i = 0; i < row->length; i++) {
        double x = to_precision(desc, LAB_AT(inputs, WGF_LINEAR_X, row->index[0], row->index[1], i));
        double scale = to_precision(desc, lab_linear_parameter(inputs, WGF_LINEAR_SCALE, row, i));
        double zero = lab_linear_parameter(inputs, WGF_LINEAR_ZERO_POINT, row, i);
        double steps = to_precision(desc, x / scale);
        if (wgf_dtype_is_integer(desc->out_dtype)) {
            row->want[i] = isnan(steps) ? zero : lab_round(desc->out_dtype, rint(steps) + zero);
        } else if (desc->out_dtype == WGF_E2M1) {
            row->want[i] = lab_round(WGF_E2M1, to_precision(desc, steps + zero));
        } else {
            row->want[i] = to_float8(desc, steps);
        }
    }
    return true;
}
