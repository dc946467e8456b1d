// What an operator's shapes.c defines, and the helpers that it has.
#ifndef WGF_LAB_SHAPES_H
#define WGF_LAB_SHAPES_H

#include "lab/call.h"
#include "lab/reference.h"

// Completes the desc from the inputs' shapes, and sets the shapes of all outputs. The desc already has the case's
// attributes, `dtype`, `out_dtype`, and a with_<slot> flag for each tensor given. Slot 0 is there; if another input is
// missing, its shape has rank 0.
typedef wgf_status lab_infer(lab_call *call, wgf_error *error);

// Counts what a run does, by the lengths that the inputs really hold.
typedef lab_work lab_count(const lab_inputs *inputs);

#define LAB_SHAPE(...) ((lab_shape){sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), {__VA_ARGS__}})

// Refuses a call: the operator's name, and then the sentence.
#define lab_invalid(call, error, format, ...)                                                                          \
    wgf_fail(error, WGF_INVALID, "%s: " format, (call)->source->op, __VA_ARGS__)

// Refuses an input: "b has shape [3], but must be " and then `form`; or says that it is missing.
wgf_status lab_wrong_shape(const lab_call *call, uint32_t slot, const char *form, wgf_error *error);

// An input that must be there, with a rank from `least` to `most`. `form` describes it, as "[rows, columns]".
wgf_status lab_need(const lab_call *call, uint32_t slot, uint32_t least, uint32_t most, const char *form,
                    wgf_error *error);

// An input that must have this shape, if it is there.
wgf_status lab_expect(const lab_call *call, uint32_t slot, lab_shape shape, wgf_error *error);

// The same, but it may have size 1 on any axis, or lack leading axes: those `strides` become WGF_BROADCAST.
wgf_status lab_expect_or_broadcast(const lab_call *call, uint32_t slot, lab_shape shape, uint64_t *strides,
                                   wgf_error *error);

// The size of an axis counted from the end, the last being 1. An axis that the shape lacks has size 1.
uint32_t lab_from_end(const lab_shape *shape, uint32_t place);

// The product of all sizes but the last `kept`. It stops at UINT32_MAX, which every desc refuses.
uint32_t lab_leading(const lab_shape *shape, uint32_t kept);

// An input that must be [..., heads * columns]; 0 heads are 1.
wgf_status lab_split_heads(const lab_call *call, uint32_t slot, uint32_t heads, uint32_t *columns, wgf_error *error);

// The number of sequences that an input of offsets describes.
wgf_status lab_count_sequences(const lab_call *call, uint32_t slot, uint32_t *count, wgf_error *error);

// An element of an input, for checks that depend on its values.
double lab_value(const lab_call *call, uint32_t slot, uint64_t index);

// The bytes of a slot's tensor, each counted once; 0 if it is absent.
double lab_bytes(const lab_inputs *inputs, uint32_t slot);

#endif
