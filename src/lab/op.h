// What the lab knows of each operator, under its own name or a standard one.
#ifndef WGF_LAB_OP_H
#define WGF_LAB_OP_H

#include "base/text.h"
#include "lab/shapes.h"
#include "ops/registry.h"

// Defined by an operator's shapes.c, as lab_<name>_op. Its `infer` has a name too, so that it links without the rest.
typedef struct lab_op {
    const wgf_op *core;
    lab_infer *infer;
    lab_count *count;
    lab_reference *reference;
    uint32_t elementwise; // bits of the output slots for which the reference takes each element as a row
} lab_op;

#define WGF_OP(name)                                                                                                   \
    extern const lab_op lab_##name##_op;                                                                               \
    lab_infer lab_##name##_infer;                                                                                      \
    lab_reference lab_##name##_reference;
#include "ops.def"
#undef WGF_OP

// A tensor of a standard operator. One that our operator has no use for takes a slot past the operator's own.
typedef struct lab_port {
    const char *name; // NULL ends a table
    uint32_t slot;
    bool output;
} lab_port;

// A standard operator, as a way of calling one of ours. One that takes several has an `op` of its own, whose slots are
// its ports, and which only describes those tensors and their reference: its `infer` adds the call's steps.
typedef struct lab_standard {
    const char *name;
    const lab_op *op;
    const lab_port *ports; // NULL: the operator's slots
    lab_infer *infer;      // it reads the attributes too
} lab_standard;

// Each file NAME.c in standard/ defines lab_NAME_standards: a table, ended by a NULL name.
#define LAB_STANDARDS(file) extern const lab_standard lab_##file##_standards[];
#include "standards.def"
#undef LAB_STANDARDS

// NULL if there is none. *standard, if asked for, is NULL for one of our own names.
const lab_op *lab_op_by_name(const char *name, const lab_standard **standard);

void lab_list_op_names(wgf_text *names);

#endif
