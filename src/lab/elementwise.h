// What the shapes.c and reference.c of the elementwise operators share.
#ifndef WGF_LAB_ELEMENTWISE_H
#define WGF_LAB_ELEMENTWISE_H

#include "lab/op.h"

// Sets a desc's four sizes from a shape of any rank. Leading axes fold into the batch.
#define LAB_SET_SIZES(desc, shape)                                                                                     \
    ((desc)->batch = wgf_batch_field(lab_leading(shape, 3)), (desc)->planes = wgf_batch_field(lab_from_end(shape, 3)), \
     (desc)->rows = lab_from_end(shape, 2), (desc)->columns = lab_from_end(shape, 1))

bool lab_has_attr(const lab_call *call, const char *name);

// Each tensor is read or written once.
lab_count lab_count_elementwise;

// A wgf_activation of x; and the error after it, given the error before it.
double lab_activate(uint32_t activation, double x);
double lab_activation_error(uint32_t activation, double x, double error);

// The derivative of a wgf_activation at x, and the error with which a shader computes it.
double lab_slope(uint32_t activation, double x);
double lab_slope_error(uint32_t activation);

// Sets element i of a row to the gradient before an activation of x, which is NaN unless x is finite.
void lab_backward_through(uint32_t activation, double x, double d_out, const lab_row *row, uint64_t i);

// The shape of a gated linear unit's output, from slot 0 and the slot of its gate.
wgf_status lab_gated_shape(const lab_call *call, uint32_t gate, lab_shape *out, wgf_error *error);

// One element of a gated linear unit, which is activation(steepness a) / steepness * g.
typedef struct lab_gate {
    uint32_t activation;
    double steepness, a, g;
} lab_gate;

// With a and g limited and shifted as the kind says.
lab_gate lab_gate_of(uint32_t kind, double alpha, double limit, double a, double g);

#endif
