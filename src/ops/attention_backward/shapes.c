// The backward pass has the forward pass's tensors, and gradients of the same shapes.
#include "lab/op.h"
#include "ops/attention_backward/backward.h"

enum { OUT = WGF_ATTENTION_OUT, LSE = WGF_ATTENTION_LSE };

wgf_status lab_attention_backward_infer(lab_call *call, wgf_error *error) {
    lab_shape *shapes = call->shapes, given_out = shapes[OUT], given_lse = shapes[LSE];
    WGF_TRY(lab_attention_infer(call, error));
    lab_shape out = shapes[OUT], lse = shapes[LSE];
    shapes[OUT] = given_out;
    shapes[LSE] = given_lse;
    WGF_TRY(lab_expect(call, OUT, out, error));
    WGF_TRY(lab_expect(call, LSE, lse, error));
    WGF_TRY(lab_expect(call, WGF_ATTENTION_D_OUT, out, error));
    for (uint32_t slot = WGF_ATTENTION_Q; slot <= WGF_ATTENTION_V; slot++)
        shapes[WGF_ATTENTION_D_Q + slot] = shapes[slot];
    shapes[WGF_ATTENTION_D_BIAS] = shapes[WGF_ATTENTION_DROPOUT_BYTES];
    shapes[WGF_ATTENTION_D_SINKS] = shapes[WGF_ATTENTION_SINKS];
    return WGF_OK;
}

// By custom, five matrix products count, to the forward pass's two.
static lab_work count(const lab_inputs *inputs) {
    lab_work work = lab_attention_op.count(inputs);
    work.flops *= 2.5;
    for (uint32_t slot = WGF_ATTENTION_D_OUT; slot <= WGF_ATTENTION_D_SINKS; slot++)
        work.bytes += lab_bytes(inputs, slot);
    return work;
}

const lab_op lab_attention_backward_op = {&wgf_attention_backward_op, lab_attention_backward_infer, count,
                                          lab_attention_backward_reference, 1U << WGF_ATTENTION_D_SINKS};
