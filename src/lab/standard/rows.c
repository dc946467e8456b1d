// ai.onnx.Softmax, LayerNormalization and RMSNormalization: each folds its tensor around an axis.
#include "base/sizes.h"
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/layer_norm.h>
#include <wgflash/ops/rms_norm.h>
#include <wgflash/ops/softmax.h>

#include <float.h>

enum { X, Y };
enum { ONNX_FLOAT = 1 };

typedef struct attributes {
    float axis; // a float, since it may be negative
    float epsilon;
    uint32_t stash_type;
} attributes;

#define DESC attributes
static const wgf_field softmax_fields[] = {WGF_FLOAT_FIELD(axis), {0}};
static const wgf_field norm_fields[] = {
    WGF_FLOAT_FIELD(axis), WGF_FLOAT_FIELD(epsilon), WGF_SIZE_FIELD(stash_type), {0}};

// Reads the attributes and gives the axis counted from the first. Y takes X's shape.
static wgf_status read_call(lab_call *call, const wgf_field *fields, attributes *attrs, uint32_t *axis,
                            wgf_error *error) {
    *attrs = (attributes){.axis = -1, .epsilon = 1e-5F, .stash_type = ONNX_FLOAT};
    WGF_TRY(lab_read_attrs(call->source, fields, attrs, error));
    WGF_TRY(lab_need(call, X, 1, LAB_MAX_RANK, "of rank 1 or more", error));
    float rank = (float)call->shapes[X].rank;
    if (attrs->axis < -rank || attrs->axis >= rank || attrs->axis != floorf(attrs->axis)) {
        return lab_invalid(call, error, "axis is %g, but must be a whole number from %g to %g", attrs->axis, -rank,
                           rank - 1);
    }
    *axis = (uint32_t)(attrs->axis < 0 ? attrs->axis + rank : attrs->axis);
    call->shapes[Y] = call->shapes[X];
    // A desc takes 0 for its default.
    if (attrs->epsilon == 0) attrs->epsilon = FLT_MIN;
    return WGF_OK;
}

// The product of the sizes from `first` up to `end`. It stops at UINT32_MAX, which every desc refuses.
static uint32_t fold(const lab_shape *shape, uint32_t first, uint32_t end) {
    uint64_t product = 1;
    for (uint32_t axis = first; axis < end; axis++)
        product = wgf_mul_sat(product, shape->sizes[axis]);
    return (uint32_t)wgf_min(product, UINT32_MAX);
}

static wgf_status infer_softmax(lab_call *call, wgf_error *error) {
    attributes attrs;
    uint32_t axis = 0;
    WGF_TRY(read_call(call, softmax_fields, &attrs, &axis, error));
    wgf_softmax_desc *desc = (wgf_softmax_desc *)call->desc;
    const lab_shape *x = &call->shapes[X];
    uint32_t outer = fold(x, 0, axis), length = fold(x, axis, axis + 1), inner = fold(x, axis + 1, x->rank);
    desc->out_dtype = desc->dtype;
    desc->along = inner == 1 ? WGF_ALONG_COLUMNS : WGF_ALONG_ROWS;
    desc->heads = inner == 1 ? 1 : wgf_batch_field(outer);
    desc->rows = inner == 1 ? outer : length;
    desc->columns = inner == 1 ? length : inner;
    return WGF_OK;
}

// ONNX lets a norm's scale or bias broadcast to X in any way. Ours has a value for each column, or one for all.
static wgf_status read_vector(const lab_call *call, uint32_t slot, uint32_t axis, uint64_t *stride, wgf_error *error) {
    if (!call->given[slot]) return WGF_OK;
    const lab_shape *x = &call->shapes[X], *vector = &call->shapes[slot];
    uint64_t unused[LAB_MAX_RANK];
    WGF_TRY(lab_expect_or_broadcast(call, slot, *x, unused, error));
    bool by_column = true;
    for (uint32_t place = 1; place <= x->rank; place++)
        by_column = by_column && lab_from_end(vector, place) == (place <= x->rank - axis ? lab_from_end(x, place) : 1);
    if (by_column) return WGF_OK;
    *stride = WGF_BROADCAST;
    if (lab_shape_elements(vector) == 1) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "%s has shape %s, and wgflash takes only the normalized shape or one value",
                    lab_call_name(call, slot), lab_shape_text(vector).text);
}

static wgf_status infer_layer_norm(lab_call *call, wgf_error *error) {
    attributes attrs;
    uint32_t axis = 0;
    WGF_TRY(read_call(call, norm_fields, &attrs, &axis, error));
    wgf_layer_norm_desc *desc = (wgf_layer_norm_desc *)call->desc;
    if (attrs.stash_type != ONNX_FLOAT && (desc->with_mean || desc->with_inv_std_dev)) {
        return wgf_fail(error, WGF_UNSUPPORTED, "stash_type is %u, and wgflash gives Mean and InvStdDev only as float",
                        attrs.stash_type);
    }
    lab_shape shape = call->shapes[X];
    desc->out_dtype = desc->dtype;
    desc->rows = fold(&shape, 0, axis);
    desc->columns = fold(&shape, axis, shape.rank);
    desc->epsilon = attrs.epsilon;
    desc->with_gain = 1;
    for (uint32_t normalized = axis; normalized < shape.rank; normalized++)
        shape.sizes[normalized] = 1;
    call->shapes[WGF_LAYER_NORM_MEAN] = call->shapes[WGF_LAYER_NORM_INV_STD_DEV] = shape;
    WGF_TRY(read_vector(call, WGF_LAYER_NORM_GAIN, axis, desc->gain_strides, error));
    return read_vector(call, WGF_LAYER_NORM_BIAS, axis, desc->bias_strides, error);
}

static wgf_status infer_rms_norm(lab_call *call, wgf_error *error) {
    attributes attrs;
    uint32_t axis = 0;
    WGF_TRY(read_call(call, norm_fields, &attrs, &axis, error));
    wgf_rms_norm_desc *desc = (wgf_rms_norm_desc *)call->desc;
    const lab_shape *x = &call->shapes[X];
    // Unless the case says otherwise, Y has the type of scale, as in the schema.
    if (!desc->out_dtype) desc->out_dtype = desc->gain_dtype;
    desc->rows = fold(x, 0, axis);
    desc->columns = fold(x, axis, x->rank);
    desc->epsilon = attrs.epsilon;
    desc->with_gain = 1;
    return read_vector(call, WGF_RMS_NORM_GAIN, axis, desc->gain_strides, error);
}

// ONNX's names, and those of Hugging Face's cases.
static const lab_port softmax_ports[] = {
    {"input", X, false}, {"x", X, false}, {"output", Y, true}, {"y", Y, true}, {0}};

static const lab_port layer_norm_ports[] = {
    {"X", X, false},
    {"Scale", WGF_LAYER_NORM_GAIN, false},
    {"B", WGF_LAYER_NORM_BIAS, false},
    {"Y", Y, true},
    {"Mean", WGF_LAYER_NORM_MEAN, true},
    {"InvStdDev", WGF_LAYER_NORM_INV_STD_DEV, true},
    {0},
};

static const lab_port rms_norm_ports[] = {{"X", X, false}, {"scale", WGF_RMS_NORM_GAIN, false}, {"Y", Y, true}, {0}};

const lab_standard lab_rows_standards[] = {
    {"ai.onnx.Softmax", &lab_softmax_op, softmax_ports, infer_softmax},
    {"ai.onnx.LayerNormalization", &lab_layer_norm_op, layer_norm_ports, infer_layer_norm},
    {"ai.onnx.RMSNormalization", &lab_rms_norm_op, rms_norm_ports, infer_rms_norm},
    {0},
};
