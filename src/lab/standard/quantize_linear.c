// ai.onnx.QuantizeLinear and ai.onnx.DequantizeLinear, as of opset 25.
#include "lab/attrs.h"
#include "lab/linear.h"

static const lab_port quantize_ports[] = {
    {"x", WGF_LINEAR_X, false},
    {"y_scale", WGF_LINEAR_SCALE, false},
    {"y_zero_point", WGF_LINEAR_ZERO_POINT, false},
    {"y", WGF_LINEAR_OUT, true},
    {0},
};

static const lab_port dequantize_ports[] = {
    {"x", WGF_LINEAR_X, false},
    {"x_scale", WGF_LINEAR_SCALE, false},
    {"x_zero_point", WGF_LINEAR_ZERO_POINT, false},
    {"y", WGF_LINEAR_OUT, true},
    {0},
};

enum { LAST_ONNX_TYPE = 26, QUANTIZE_ONLY_FIELDS = 2 };

typedef struct attributes {
    uint32_t saturate, precision;
    float axis; // since it may be negative
    uint32_t block_size, output_dtype;
} attributes;

#define DESC attributes

// Turns ONNX's number for a type into ours. 0 stays 0.
static wgf_status translate_type(const lab_call *call, const char *name, uint32_t *type, wgf_error *error) {
    for (uint32_t dtype = 0; dtype < LAB_TYPE_COUNT; dtype++) {
        if (lab_types[dtype].onnx_number != *type) continue;
        *type = dtype;
        return WGF_OK;
    }
    return wgf_fail(error, WGF_UNSUPPORTED, "%s: %s is ONNX's type %u, which wgflash lacks", call->source->op, name,
                    *type);
}

// Reads the attributes from number `first_field` on, and the shapes.
static wgf_status read_call(lab_call *call, size_t first_field, attributes *attrs, wgf_error *error) {
    const char *type_names[LAST_ONNX_TYPE + 1];
    for (uint32_t number = 0; number <= LAST_ONNX_TYPE; number++)
        type_names[number] = "";
    for (const lab_type *type = lab_types; type < lab_types + LAB_TYPE_COUNT; type++)
        type_names[type->onnx_number] = type->onnx_name;
    const wgf_field fields[] = {
        WGF_FLAG_FIELD(saturate),   WGF_ENUM_FIELD(precision, type_names, 0, LAST_ONNX_TYPE),    WGF_FLOAT_FIELD(axis),
        WGF_SIZE_FIELD(block_size), WGF_ENUM_FIELD(output_dtype, type_names, 0, LAST_ONNX_TYPE), {0},
    };
    *attrs = (attributes){.saturate = 1, .axis = 1};
    WGF_TRY(lab_read_attrs(call->source, fields + first_field, attrs, error));
    WGF_TRY(translate_type(call, "precision", &attrs->precision, error));
    WGF_TRY(translate_type(call, "output_dtype", &attrs->output_dtype, error));
    if (attrs->axis != floorf(attrs->axis) || fabsf(attrs->axis) > 0x1p24F) {
        return lab_invalid(call, error, "axis is %g, but must be a small whole number", attrs->axis);
    }
    wgf_linear_desc *desc = (wgf_linear_desc *)call->desc;
    desc->block_size = attrs->block_size;
    desc->out_dtype = attrs->output_dtype;
    return lab_linear_infer(call, (int64_t)attrs->axis, error);
}

static wgf_status infer_quantize(lab_call *call, wgf_error *error) {
    attributes attrs;
    WGF_TRY(read_call(call, 0, &attrs, error));
    wgf_linear_desc *desc = (wgf_linear_desc *)call->desc;
    if (!desc->out_dtype && desc->with_zero_point) desc->out_dtype = call->given[WGF_LINEAR_ZERO_POINT]->dtype;
    desc->precision = attrs.precision;
    desc->unsaturated = !attrs.saturate;
    return WGF_OK;
}

static wgf_status infer_dequantize(lab_call *call, wgf_error *error) {
    attributes attrs;
    WGF_TRY(read_call(call, QUANTIZE_ONLY_FIELDS, &attrs, error));
    if (attrs.output_dtype || call->given[WGF_LINEAR_SCALE]->dtype != WGF_E8M0) return WGF_OK;
    return lab_invalid(call, error, "the option %s is missing, and a float8e8m0 scale needs it", "output_dtype");
}

const lab_standard lab_quantize_linear_standards[] = {
    {"ai.onnx.DequantizeLinear", &lab_dequantize_op, dequantize_ports, infer_dequantize},
    {"ai.onnx.QuantizeLinear", &lab_quantize_op, quantize_ports, infer_quantize},
    {0},
};
