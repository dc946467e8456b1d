// What the lab knows of the gradients of both norms, which share a desc.
#ifndef WGF_LAB_NORM_BACKWARD_H
#define WGF_LAB_NORM_BACKWARD_H

#include "lab/elementwise.h"

lab_infer lab_infer_norm_backward;
lab_reference lab_norm_backward_reference;

#endif
