// Planning a case for a device that is only described: all that a trial does before it compiles.
#ifndef WGF_LAB_REHEARSAL_H
#define WGF_LAB_REHEARSAL_H

#include "lab/case.h"
#include "planner/lower.h"
#include "planner/rows.h"

typedef struct lab_rehearsal {
    wgf_lowering lowering; // its `emit` may be NULL
    const wgf_rows *rows;
    bool guarded; // tensors lie as they do in `check`

    // Of the latest case's last step. Free the text at the end.
    const char *variant;
    wgf_text explanation;
} lab_rehearsal;

// WGF_UNSUPPORTED if the case is beyond the device, or beyond the choice.
wgf_status lab_rehearse(lab_rehearsal *rehearsal, const lab_case *source, lab_choice choice, wgf_error *error);

#endif
