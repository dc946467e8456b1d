// ai.onnx Add, Sub, Mul, Div and Gelu.
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/binary.h>
#include <wgflash/ops/unary.h>

static const lab_port binary_ports[] = {
    {"A", WGF_BINARY_A, false}, {"B", WGF_BINARY_B, false}, {"C", WGF_BINARY_OUT, true}, {0}};
static const lab_port gelu_ports[] = {{"X", WGF_UNARY_X, false}, {"Y", WGF_UNARY_OUT, true}, {0}};

static wgf_status infer_arithmetic(lab_call *call, uint32_t kind, wgf_error *error) {
    wgf_binary_desc *desc = (wgf_binary_desc *)call->desc;
    if (call->source->attr_count > 0) {
        return lab_invalid(call, error, "there is no option \"%s\", nor any other", call->source->attrs[0].name);
    }
    if (!wgf_dtype_is_float(desc->dtype)) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s: %s is %s, and only floating-point types are supported",
                        call->source->op, lab_call_name(call, WGF_BINARY_A), wgf_dtype_names[desc->dtype]);
    }
    desc->kind = kind;
    desc->b_dtype = desc->out_dtype = desc->dtype; // the schemas have one type for all three
    return call->op->infer(call, error);
}

static wgf_status infer_add(lab_call *call, wgf_error *error) {
    return infer_arithmetic(call, WGF_BINARY_ADD, error);
}

static wgf_status infer_sub(lab_call *call, wgf_error *error) {
    return infer_arithmetic(call, WGF_BINARY_SUB, error);
}

static wgf_status infer_mul(lab_call *call, wgf_error *error) {
    return infer_arithmetic(call, WGF_BINARY_MUL, error);
}

static wgf_status infer_div(lab_call *call, wgf_error *error) {
    return infer_arithmetic(call, WGF_BINARY_DIV, error);
}

typedef struct gelu_attributes {
    uint32_t approximate;
} gelu_attributes;

#define DESC gelu_attributes
static const char *const approximations[] = {"none", "tanh", NULL};
static const wgf_field gelu_fields[] = {WGF_ENUM_FIELD(approximate, approximations, 0, 1), {0}};

static wgf_status infer_gelu(lab_call *call, wgf_error *error) {
    gelu_attributes attrs = {0};
    WGF_TRY(lab_read_attrs(call->source, gelu_fields, &attrs, error));
    wgf_unary_desc *desc = (wgf_unary_desc *)call->desc;
    desc->activation = attrs.approximate ? WGF_ACTIVATION_GELU_TANH : WGF_ACTIVATION_GELU;
    desc->out_dtype = desc->dtype;
    return call->op->infer(call, error);
}

const lab_standard lab_elementwise_standards[] = {
    {"ai.onnx.Add", &lab_binary_op, binary_ports, infer_add}, {"ai.onnx.Sub", &lab_binary_op, binary_ports, infer_sub},
    {"ai.onnx.Mul", &lab_binary_op, binary_ports, infer_mul}, {"ai.onnx.Div", &lab_binary_op, binary_ports, infer_div},
    {"ai.onnx.Gelu", &lab_unary_op, gelu_ports, infer_gelu},  {0},
};
