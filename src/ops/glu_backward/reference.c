// One row of a gated linear unit's gradients.
#include "lab/elementwise.h"

#include <wgflash/ops/glu_backward.h>

bool lab_glu_backward_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_glu_backward_desc *desc = inputs->desc;
    const double *x = lab_find(inputs, WGF_GLU_BACKWARD_X, row->index);
    const double *d_out = lab_find(inputs, WGF_GLU_BACKWARD_D_OUT, row->index);
    const double *a = desc->swapped ? x + desc->columns : x, *g = desc->swapped ? x : x + desc->columns;
    if (desc->with_gate) g = lab_find(inputs, WGF_GLU_BACKWARD_GATE, row->index);
    double limit = desc->kind == WGF_GLU_SWIGLU_OAI ? desc->limit : INFINITY;
    for (uint64_t place = 0; place < row->length; place++) {
        uint64_t i = place % desc->columns;
        lab_gate gate = lab_gate_of(desc->kind, desc->alpha, desc->limit, a[i], g[i]);
        double logit = gate.steepness * gate.a;
        if (row->slot == WGF_GLU_BACKWARD_D_X && place / desc->columns == desc->swapped) {
            lab_backward_through(gate.activation, logit, d_out[i] * !(a[i] > limit) * gate.g, row, place);
        } else {
            double factor = d_out[i] * !(fabs(g[i]) > limit);
            row->want[place] = factor * lab_activate(gate.activation, logit) / gate.steepness;
            row->slack[place] = fabs(factor) * lab_activation_error(gate.activation, gate.a, 0);
        }
    }
    return true;
}
