// One row of a gated linear unit.
#include "lab/elementwise.h"

#include <wgflash/ops/glu.h>

bool lab_glu_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_glu_desc *desc = inputs->desc;
    const double *first = lab_find(inputs, WGF_GLU_X, row->index);
    const double *second = desc->with_gate ? lab_find(inputs, WGF_GLU_GATE, row->index) : first + desc->columns;
    for (uint64_t i = 0; i < row->length; i++) {
        double a = desc->swapped ? second[i] : first[i], g = desc->swapped ? first[i] : second[i];
        lab_gate gate = lab_gate_of(desc->kind, desc->alpha, desc->limit, a, g);
        row->want[i] = lab_activate(gate.activation, gate.steepness * gate.a) / gate.steepness * gate.g;
        row->slack[i] = lab_activation_error(gate.activation, gate.a, 0) * fabs(gate.g);
    }
    return true;
}
