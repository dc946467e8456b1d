// The gradients of attention. The weights are rebuilt from the log-sum-exp, and never stored. With x a score of
// attention.h and z dropout's factor:
//
//   p = min(exp(x - lse), 1)
//   d_x = p * (z * d_out . v - d_out . out)
//
// D_V sums p * z * d_out. D_BIAS is d_x. D_Q and D_K sum d_x * k and d_x * q, times the scale and the cap's slope.
// Every element of every gradient is written, with 0 where nothing depends on it, and has the same bits on every run.
//
// It takes the forward pass's desc with another tag, and its slots, of which OUT and LSE are now inputs. Q, K, V and
// OUT must be f32, f16 or bf16, with no pages and no scales.
#ifndef WGFLASH_OPS_ATTENTION_BACKWARD_H
#define WGFLASH_OPS_ATTENTION_BACKWARD_H

#include <wgflash/ops/attention.h>

enum { WGF_OP_ATTENTION_BACKWARD = 23 };

// Each has the shape and type of the tensor that it is named for.
enum {
    WGF_ATTENTION_D_OUT = WGF_ATTENTION_DROPOUT_BYTES + 1, // an input
    WGF_ATTENTION_D_Q,                                     // in a packed layout it holds all three, as Q does
    WGF_ATTENTION_D_K,                                     // absent if packed
    WGF_ATTENTION_D_V,                                     // likewise
    WGF_ATTENTION_D_BIAS,                                  // if with_d_bias. It is whole, even where BIAS is broadcast
    WGF_ATTENTION_D_SINKS,                                 // if with_d_sinks
};

#define WGF_ATTENTION_BACKWARD(...)                                                                                    \
    (&(wgf_attention_desc){.base = {sizeof(wgf_attention_desc), WGF_OP_ATTENTION_BACKWARD}, __VA_ARGS__}.base)

#endif
