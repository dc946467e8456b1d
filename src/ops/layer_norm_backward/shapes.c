// The gradient of layer_norm. Its kernels are in ops/norm.
#include "lab/norm_backward.h"

const lab_op lab_layer_norm_backward_op = {&wgf_layer_norm_backward_op, lab_infer_norm_backward, lab_count_elementwise,
                                           lab_norm_backward_reference, 0};
