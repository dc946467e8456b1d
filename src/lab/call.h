// A case turned into a call of one operator: a checked desc, and the case's tensor for each slot.
#ifndef WGF_LAB_CALL_H
#define WGF_LAB_CALL_H

#include "kernel/op.h"
#include "lab/case.h"

enum { LAB_MOST_STEPS = 5 };

// What a step is given in one of its slots: the call's tensor in `slot`, from `offset` bytes on.
typedef struct lab_argument {
    bool is_used;
    uint32_t slot;
    uint64_t offset;
} lab_argument;

typedef struct lab_step {
    const wgf_desc *desc;
    lab_argument arguments[WGF_MAX_SLOTS];
} lab_step;

typedef struct lab_call {
    const lab_case *source;
    const struct lab_op *op;
    const struct lab_standard *standard;    // NULL if the case names the operator itself
    wgf_desc *desc;                         // as a user would write it, without defaults
    const lab_tensor *given[WGF_MAX_SLOTS]; // NULL where the case has none
    lab_shape shapes[WGF_MAX_SLOTS];        // as the case gives an input, or should give an output
    wgf_problem problem;
    // What the GPU runs: `desc` itself, unless a standard name has set out several of our operators in its place.
    lab_step steps[LAB_MOST_STEPS];
    uint32_t step_count;
} lab_call;

// WGF_INVALID if the case is wrong; WGF_UNSUPPORTED if it needs what we lack. After a failure, freeing it is harmless.
wgf_status lab_call_init(lab_call *call, const lab_case *source, wgf_error *error);
void lab_call_free(lab_call *call);

// The same, for a caller that has found the operator. Only its `core` and `infer` are read.
wgf_status lab_call_init_as(lab_call *call, const lab_case *source, const struct lab_op *op,
                            const struct lab_standard *standard, wgf_error *error);

// Whether this is the name of one of an operator's outputs.
bool lab_names_output(const char *op, const char *name);

// What the case calls a slot's tensor, or else should call it.
const char *lab_call_name(const lab_call *call, uint32_t slot);

// Whether the slot is in use, and which way.
bool lab_call_reads(const lab_call *call, uint32_t slot);
bool lab_call_adds_to(const lab_call *call, uint32_t slot);
bool lab_call_writes(const lab_call *call, uint32_t slot);

// A slot's tensor as the case lists its values: dense, with one slice along each broadcast axis.
wgf_tensor lab_call_dense(const lab_call *call, uint32_t slot);

// Stops at UINT64_MAX.
uint64_t lab_shape_elements(const lab_shape *shape);

// For sentences: `lab_shape_text(&shape).text` is "[2, 3]", and lasts to the end of the statement.
typedef struct lab_text {
    char text[LAB_MAX_RANK * 22 + 3];
} lab_text;
lab_text lab_shape_text(const lab_shape *shape);

// The indices of element number `flat`, in row-major order.
void lab_unravel(uint64_t flat, const uint64_t *sizes, uint32_t rank, uint64_t *indices);

#endif
