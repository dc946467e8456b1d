#include "lab/elementwise.h"

#include <wgflash/ops/glu.h>
#include <wgflash/ops/matmul.h>

#include <string.h>

bool lab_has_attr(const lab_call *call, const char *name) {
    for (size_t i = 0; i < call->source->attr_count; i++) {
        if (strcmp(call->source->attrs[i].name, name) == 0) return true;
    }
    return false;
}

lab_work lab_count_elementwise(const lab_inputs *inputs) {
    lab_work work = {0};
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++)
        work.bytes += lab_bytes(inputs, slot);
    return work;
}

double lab_activate(uint32_t activation, double x) {
    double positive = x < 0 ? 0 : x;
    switch (activation) {
    case WGF_ACTIVATION_RELU: return positive;
    case WGF_ACTIVATION_GELU: return x / 2 * erfc(-x / sqrt(2));
    // (1 + tanh(u)) / 2 is written as sigmoid(2 u), which does not cancel in the tail.
    case WGF_ACTIVATION_GELU_TANH: return x / (1 + exp(-2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    case WGF_ACTIVATION_SILU: return x / (1 + exp(-x));
    case WGF_ACTIVATION_RELU_SQUARED: return positive * positive;
    default: return x;
    }
}

double lab_activation_error(uint32_t activation, double x, double error) {
    if (activation == WGF_ACTIVATION_NONE || activation == WGF_ACTIVATION_RELU) return error;
    if (activation == WGF_ACTIVATION_RELU_SQUARED) return (2 * fabs(x) + error) * error;
    // The others are x times a gate from 0 to 1, which takes several operations. Their slope stays below 1.13.
    return 1.13 * error + 4 * LAB_F32_ERROR * fabs(x);
}

// Of x * sigmoid(u), where u has the derivative `rate`.
static double gated_slope(double x, double u, double rate) {
    return (1 + x * rate / (1 + exp(u))) / (1 + exp(-u));
}

double lab_slope(uint32_t activation, double x) {
    const double gain = 2 * sqrt(2 / M_PI), cubic = 0.044715;
    switch (activation) {
    case WGF_ACTIVATION_RELU: return isnan(x) ? x : x > 0;
    case WGF_ACTIVATION_GELU: return erfc(-x / sqrt(2)) / 2 + x * exp(-x * x / 2) / sqrt(2 * M_PI);
    case WGF_ACTIVATION_GELU_TANH:
        return gated_slope(x, gain * x * (1 + cubic * x * x), gain * (1 + 3 * cubic * x * x));
    case WGF_ACTIVATION_SILU: return gated_slope(x, x, 1);
    case WGF_ACTIVATION_RELU_SQUARED: return x < 0 ? 0 : 2 * x;
    default: return 1;
    }
}

double lab_slope_error(uint32_t activation) {
    bool is_exact = activation == WGF_ACTIVATION_NONE || activation == WGF_ACTIVATION_RELU ||
                    activation == WGF_ACTIVATION_RELU_SQUARED;
    return is_exact ? 0 : 8 * LAB_F32_ERROR;
}

void lab_backward_through(uint32_t activation, double x, double d_out, const lab_row *row, uint64_t i) {
    row->want[i] = isfinite(x) ? d_out * lab_slope(activation, x) : NAN;
    row->slack[i] = fabs(d_out) * lab_slope_error(activation) + 2 * LAB_F32_ERROR * fabs(row->want[i]);
}

wgf_status lab_gated_shape(const lab_call *call, uint32_t gate, lab_shape *out, wgf_error *error) {
    *out = call->shapes[0];
    if (call->given[gate]) return lab_expect(call, gate, *out, error);
    if (lab_from_end(out, 1) % 2 != 0)
        return lab_wrong_shape(call, 0, "[..., 2 * columns] when there is no gate", error);
    out->sizes[out->rank - 1] /= 2;
    return WGF_OK;
}

lab_gate lab_gate_of(uint32_t kind, double alpha, double limit, double a, double g) {
    switch (kind) {
    case WGF_GLU_REGLU: return (lab_gate){WGF_ACTIVATION_RELU, 1, a, g};
    case WGF_GLU_GEGLU: return (lab_gate){WGF_ACTIVATION_GELU_TANH, 1, a, g};
    case WGF_GLU_GEGLU_ERF: return (lab_gate){WGF_ACTIVATION_GELU, 1, a, g};
    case WGF_GLU_GEGLU_QUICK: return (lab_gate){WGF_ACTIVATION_SILU, 1.702, a, g};
    case WGF_GLU_SWIGLU: return (lab_gate){WGF_ACTIVATION_SILU, 1, a, g};
    default:
        return (lab_gate){WGF_ACTIVATION_SILU, alpha, a > limit ? limit : a,
                          (fabs(g) > limit ? copysign(limit, g) : g) + 1};
    }
}
