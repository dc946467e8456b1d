// The desc of a dequantization from its tensors. The scale varies along axis 1.
#include "lab/linear.h"

wgf_status lab_dequantize_infer(lab_call *call, wgf_error *error) {
    return lab_linear_infer(call, 1, error);
}

const lab_op lab_dequantize_op = {&wgf_dequantize_op, lab_dequantize_infer, lab_linear_count, lab_dequantize_reference,
                                  0};
