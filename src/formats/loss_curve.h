// What happened at each step of a run, as a table and as a picture.
#ifndef WGF_FORMATS_LOSS_CURVE_H
#define WGF_FORMATS_LOSS_CURVE_H

#include "base/text.h"

// Checkpoints hold these as they lie in memory.
typedef struct wgf_step_record {
    float loss;
    float validation_loss; // after the step; NaN where it was not measured
    float learning_rate;
    float gradient_norm; // NaN where the step was skipped
} wgf_step_record;

// Both append to `out`, for the steps from 1 to `count`.
void wgf_loss_csv(const wgf_step_record *steps, size_t count, wgf_text *out);
void wgf_loss_svg(const wgf_step_record *steps, size_t count, const char *title, wgf_text *out);

#endif
