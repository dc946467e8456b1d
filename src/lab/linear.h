// What the lab's halves of quantize and dequantize share.
#ifndef WGF_LAB_LINEAR_H
#define WGF_LAB_LINEAR_H

#include "lab/op.h"

#include <wgflash/ops/quantize.h>

// Completes a desc that has its block_size, by ONNX's rules: the scale's shape decides the scaling.
wgf_status lab_linear_infer(lab_call *call, int64_t axis, wgf_error *error);

lab_count lab_linear_count;

// The scale or the zero point of element `i` of a row. An absent zero point is 0.
double lab_linear_parameter(const lab_inputs *inputs, uint32_t slot, const lab_row *row, uint64_t i);

#endif
