// The engine of check and bench: one case on a device, under one or more choices of variant and knobs.
// It opens no files and never waits.
#ifndef WGF_LAB_TRIAL_H
#define WGF_LAB_TRIAL_H

#include "base/error.h"
#include "lab/case.h"
#include "lab/timer.h"

// The most memory that a case's buffers and the values that fill them may take. Checking needs two more copies
// of the buffers on the host.
#define LAB_MOST_BYTES (UINT64_C(4) << 30)

typedef enum lab_purpose {
    LAB_CHECK, // among guard bytes, and against every row that the reference can afford
    LAB_BENCH, // against a few rows; then timed
} lab_purpose;

typedef enum lab_outcome { LAB_PASSED, LAB_FAILED, LAB_SKIPPED } lab_outcome;

typedef struct lab_result {
    const char *name, *op;
    lab_choice choice;       // what was forced; but the variant is the one that ran, if any did
    const char *explanation; // the plan's, or NULL
    lab_outcome outcome;
    wgf_error why; // unless it passed
    lab_timing timing;
    lab_work work, metric;
} lab_result;

typedef struct lab_trial lab_trial;

// Finds what is wrong with a case, without a device: WGF_INVALID, or WGF_OK for one to be run or skipped.
wgf_status lab_validate(const lab_case *source, wgf_error *error);

// Makes the buffers and plans, and starts compiling. Create several trials before running any, and their shaders
// compile side by side. It leaves the operator's choice unforced. NULL if the host is out of memory.
lab_trial *lab_trial_create(wgf_context *context, const lab_case *source, lab_purpose purpose,
                            const lab_choice *choices, size_t choice_count);

// Device memory held.
uint64_t lab_trial_bytes(const lab_trial *trial);

// For a coarse clock: see timer.h. Call it before the trial runs.
void lab_trial_set_grain(lab_trial *trial, double seconds);

// Call once. `on_done`, which may be NULL, runs when the results are final: at once, if there is nothing to run.
void lab_trial_run(lab_trial *trial, wgf_callback on_done, void *user);

// One for each choice, lasting as long as the trial; NULL past the last.
lab_result *lab_trial_result(lab_trial *trial, size_t index);

// Not while it has work under way.
void lab_trial_release(lab_trial *trial);

#endif
