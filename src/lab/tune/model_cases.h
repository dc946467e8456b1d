// The cases that stand for a model's work: one for each desc that it would plan, with made-up values.
#ifndef WGF_LAB_TUNE_MODEL_CASES_H
#define WGF_LAB_TUNE_MODEL_CASES_H

#include "base/arena.h"
#include "lab/case.h"
#include "models/plans.h"

// Start from {0}.
typedef struct lab_model_cases {
    struct lab_model_case {
        lab_case source;
        double share; // of its pass's time, by estimate, times how much that pass is used
    } * items;
    size_t count, capacity;
    wgf_arena arena;
} lab_model_cases;

// A wgf_pass_visitor, whose `user` is the cases. It leaves out operators that take little of the pass's time.
wgf_status lab_add_model_cases(const wgf_pass_roles *pass, void *user, wgf_error *error);
void lab_model_cases_free(lab_model_cases *cases);

#endif
