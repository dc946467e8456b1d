// A call's buffers on a device.
#ifndef WGF_LAB_STAGE_H
#define WGF_LAB_STAGE_H

#include "lab/layout.h"
#include "lab/steps.h"
#include "lab/verify.h"

enum { LAB_MOST_SETS = 64 };

typedef struct lab_stage {
    wgf_context *context;
    const lab_layout *layout;
    uint32_t set_count; // copies of the whole layout
    wgf_buffer *buffers[LAB_MOST_SETS][WGF_MAX_SLOTS];
    bool keeps_parts;   // a timed list is submitted part by part, and not as one pass
    uint32_t last_word; // read only to learn that the GPU has finished
} lab_stage;

// How many sets a timed list must step through, so that it finds none of them in a cache.
uint32_t lab_sets_for_timing(wgf_context *context, const lab_layout *layout);

// WGF_UNSUPPORTED if the device's limits are below what the case requires. Free the stage even after a failure.
wgf_status lab_stage_init(lab_stage *stage, wgf_context *context, const lab_layout *layout, uint32_t set_count,
                          wgf_error *error);
void lab_stage_free(lab_stage *stage);

wgf_view lab_stage_view(const lab_stage *stage, uint32_t set, lab_range range);

// Adds a run of the call for each set. A failure's sentence is the context's.
wgf_status lab_stage_record(const lab_stage *stage, const lab_plans *plans, wgf_list *list);

// Fills each buffer that holds an input, in every set, a piece at a time: no large tensor is ever whole on the host.
wgf_status lab_stage_upload(const lab_stage *stage, const lab_inputs *inputs, wgf_error *error);

// Puts back what the verifier's windows and the inputs held before any run, and submits the list.
wgf_status lab_stage_run_afresh(const lab_stage *stage, const lab_verifier *verifier, wgf_list *list, wgf_error *error);

// As wgf_list_time. Without timestamps, or if the stage keeps parts, it leaves *seconds alone.
wgf_status lab_stage_time(lab_stage *stage, wgf_list *list, uint32_t repeats, double *seconds, wgf_callback on_done,
                          void *user);
bool lab_stage_uses_timestamps(const lab_stage *stage);

// Passes a status on, with the context's sentence if it is a failure.
wgf_status lab_context_status(wgf_context *context, wgf_status status, wgf_error *error);

#endif
