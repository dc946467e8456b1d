// The names of the values of wgf_activation, by which wgsl/activations.wgsl.jinja knows them too.
#ifndef WGF_OPS_ACTIVATIONS_H
#define WGF_OPS_ACTIVATIONS_H

#include <stddef.h>

static const char *const activation_names[] = {"none", "relu", "gelu", "gelu_tanh", "silu", "relu_squared", NULL};

#endif
