// One row of a gated linear unit.
#include "lab/elementwise.h"

#include <wgflash/ops/glu.h>
#include <wgflash/ops/matmul.h>

bool lab_glu_reference(const lab_inputs *inputs, const lab_row *row) {
    static const uint32_t activations[] = {
        [WGF_GLU_REGLU] = WGF_ACTIVATION_RELU,     [WGF_GLU_GEGLU] = WGF_ACTIVATION_GELU_TANH,
        [WGF_GLU_SWIGLU] = WGF_ACTIVATION_SILU,    [WGF_GLU_SWIGLU_OAI] = WGF_ACTIVATION_SILU,
        [WGF_GLU_GEGLU_ERF] = WGF_ACTIVATION_GELU, [WGF_GLU_GEGLU_QUICK] = WGF_ACTIVATION_SILU,
    };
    const wgf_glu_desc *desc = inputs->desc;
    const double *first = lab_find(inputs, WGF_GLU_X, row->index);
    const double *second = desc->with_gate ? lab_find(inputs, WGF_GLU_GATE, row->index) : first + desc->columns;
    uint32_t activation = activations[desc->kind];
    // a sigmoid(slope a) is silu(slope a) / slope.
    double slope = desc->kind == WGF_GLU_SWIGLU_OAI ? desc->alpha : desc->kind == WGF_GLU_GEGLU_QUICK ? 1.702 : 1;
    for (uint64_t i = 0; i < row->length; i++) {
        double a = desc->swapped ? second[i] : first[i], g = desc->swapped ? first[i] : second[i];
        if (desc->kind == WGF_GLU_SWIGLU_OAI) {
            a = a > desc->limit ? desc->limit : a;
            g = (fabs(g) > desc->limit ? copysign(desc->limit, g) : g) + 1;
        }
        row->want[i] = lab_activate(activation, slope * a) / slope * g;
        row->slack[i] = lab_activation_error(activation, a, 0) * fabs(g);
    }
    return true;
}
