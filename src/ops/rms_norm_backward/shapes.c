// The gradient of rms_norm. Its kernels are in ops/norm.
#include "lab/norm_backward.h"

wgf_status lab_rms_norm_backward_infer(lab_call *call, wgf_error *error) {
    return lab_infer_norm_backward(call, error);
}

const lab_op lab_rms_norm_backward_op = {&wgf_rms_norm_backward_op, lab_rms_norm_backward_infer, lab_count_elementwise,
                                         lab_norm_backward_reference, 0};
