// Judging what a run left in its buffers. None of this touches a device.
#ifndef WGF_LAB_VERIFY_H
#define WGF_LAB_VERIFY_H

#include "lab/layout.h"

// Bytes to be poisoned before a run, and read back after it.
typedef struct lab_window {
    lab_range range;
    uint8_t *bytes;
    uint8_t *expected; // for lab_verify: what was there before the run, then with the output rows copied in
} lab_window;

typedef struct lab_verifier {
    const lab_layout *layout;
    const lab_inputs *inputs;
    bool whole;       // each window is a whole buffer
    uint64_t samples; // the most rows of one output that are compared with the reference
    lab_window *windows;
    size_t window_count;
} lab_verifier;

// A thorough verifier has a window on each whole buffer, and demands that nothing changed but the outputs. The other
// kind compares a few rows, with a window on each if they are contiguous.  Free either even after a failure.
wgf_status lab_verifier_init(lab_verifier *verifier, const lab_layout *layout, const lab_inputs *inputs, bool thorough,
                             wgf_error *error);
void lab_verifier_free(lab_verifier *verifier);

// Judges the windows' bytes. WGF_FAILED comes with a sentence on the first thing that is wrong.
wgf_status lab_verify(const lab_verifier *verifier, wgf_error *error);

// For f32, f16 and bf16: how far a right result may lie from the reference's, and whether it may be a subnormal, which
// WGSL may flush to zero.
double lab_allowed_error(uint32_t dtype, double want, double slack, lab_tolerance tolerance);
bool lab_may_flush(uint32_t dtype, double want, double slack);

// A hash of the windows' bytes.
uint64_t lab_verifier_digest(const lab_verifier *verifier);

#endif
