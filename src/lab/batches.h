// NumPy's broadcasting of a matrix product's leading axes, for matmul and ai.onnx.MatMul.
#ifndef WGF_LAB_BATCHES_H
#define WGF_LAB_BATCHES_H

#include "lab/shapes.h"

// Sets the batch axes of a matmul's desc and the strides that share its operands, and gives the output's leading axes.
// If `joins_rows`, the innermost axes that only A has multiply the desc's m instead.
wgf_status lab_fold_batches(const lab_call *call, bool joins_rows, lab_shape *leading, wgf_error *error);

#endif
