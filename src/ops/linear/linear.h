// What quantize and dequantize share: their tensors, and how launches cover them.
#ifndef WGF_OPS_LINEAR_LINEAR_H
#define WGF_OPS_LINEAR_LINEAR_H

#include "kernel/launch.h"

#include <wgflash/ops/quantize.h>

// The problem's axes.
enum { WGF_LINEAR_OUTER = 1, WGF_LINEAR_CHANNELS, WGF_LINEAR_INNER };

extern const wgf_field wgf_linear_fields[];
extern const wgf_slot wgf_linear_slots[];

// Refuses a type that the operator does not take. `allowed` completes "but must be".
wgf_status wgf_linear_refuse_dtype(const wgf_problem *problem, const char *field, uint32_t dtype, const char *allowed,
                                   wgf_error *error);

// The rest of `describe`, once the types are settled.
wgf_status wgf_linear_describe(wgf_problem *problem, wgf_error *error);

uint32_t wgf_linear_quantized_slot(const wgf_problem *problem);
bool wgf_linear_is_dense(const wgf_tensor *tensor);

// A piece is covered by up to two launches. If it is dense, the first takes it as one flat row, in units of `lanes`
// elements, whatever its shape. The second takes what is left, an element an invocation. Both return NULL if they have
// nothing to do. In both, the quantized tensor is bytes: see common.wgsl.jinja.
wgf_launch *wgf_linear_launch_units(wgf_launches *launches, const char *shader, uint32_t lanes,
                                    uint32_t units_a_thread);
wgf_launch *wgf_linear_launch_elements(wgf_launches *launches, const char *shader);

// Makes an operand of the first launch a matrix of `dtype`, whose rows take `row_bytes`. That decides its access.
void wgf_linear_flatten(wgf_launch *launch, const wgf_problem *piece, uint32_t slot, uint32_t dtype,
                        uint32_t row_bytes);

#endif
