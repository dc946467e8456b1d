// What the shapes and the references of append_kv and project_kv share.
#ifndef WGF_LAB_APPENDING_H
#define WGF_LAB_APPENDING_H

#include "lab/cache.h"

// The cache in the slot K or V, with the sizes that its shape gives. It also sets the desc's layout.
wgf_status lab_read_appended(const lab_call *call, uint32_t slot, wgf_stored *stored, wgf_error *error);

// Completes a desc that has the sizes of its new tokens, from the tables and the cache.
wgf_status lab_infer_appending(lab_call *call, wgf_error *error);

// The bytes that a run writes to the cache.
double lab_appended_bytes(const lab_inputs *inputs);

// One head of a new token. `slot` is append_kv's Q, NEW_K or NEW_V.
typedef struct lab_new_head {
    uint32_t slot;
    uint64_t batch, row, number;
} lab_new_head;

// Fills in its values as project_kv makes them, and the error that each may have.
void lab_project_head(const lab_inputs *inputs, lab_new_head head, double *values, double *slack);

#endif
