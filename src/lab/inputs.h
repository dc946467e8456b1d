// Making the values of a call's inputs.
#ifndef WGF_LAB_INPUTS_H
#define WGF_LAB_INPUTS_H

#include "lab/call.h"
#include "lab/reference.h"

// The host memory that lab_inputs_init would take. Stops at UINT64_MAX.
uint64_t lab_inputs_bytes(const lab_call *call);

// Free the inputs even after a failure.
wgf_status lab_inputs_init(lab_inputs *inputs, const lab_call *call, wgf_error *error);
void lab_inputs_free(lab_inputs *inputs);

#endif
