#include "lab/elementwise.h"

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
