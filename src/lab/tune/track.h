// One case on a device, where candidates are compiled, timed and checked. Callbacks only note what has arrived.
#ifndef WGF_LAB_TUNE_TRACK_H
#define WGF_LAB_TUNE_TRACK_H

#include "lab/stage.h"
#include "lab/tune/space.h"

// Calls that end in the background, and the first failure among them.
typedef struct lab_awaited {
    size_t pending;
    wgf_error failure;
    double arrived; // when the last did
} lab_awaited;

// A candidate's list. It must stay where it is until it is released.
typedef struct lab_runner {
    bool is_used, has_run;
    size_t candidate;
    double entered, waits_since;
    lab_plans plans;
    wgf_list *list;
    lab_awaited compiled;
} lab_runner;

typedef struct lab_track {
    wgf_context *context;
    lab_call call;
    lab_layout layout;
    lab_inputs inputs;
    lab_verifier verifier;
    lab_stage stage;
    lab_awaited work; // a timing or a check
    uint32_t runs;
    double started, gpu_seconds;
} lab_track;

// Start from {0}. The first makes the case's values; the second, its buffers. Free the track even after a failure, but
// not while work is pending.
wgf_status lab_track_init(lab_track *track, wgf_context *context, const lab_case *source, wgf_error *error);
wgf_status lab_track_upload(lab_track *track, wgf_error *error);
void lab_track_free(lab_track *track);

// A case's call, if one plan runs it. After a failure, freeing it is harmless.
wgf_status lab_tunable_call_init(lab_call *call, const lab_case *source, wgf_error *error);

// What a context's rows choose for such a call.
wgf_status lab_find_choice(wgf_context *context, const lab_call *call, wgf_choice *choice, wgf_error *error);

// Starts compiling. A failure comes in runner->compiled.
void lab_track_enter(lab_track *track, lab_runner *runner, const wgf_choice *choice);
void lab_runner_release(lab_runner *runner);

// Starts a batch of about `batch_seconds`, if a run takes `run_seconds`; of the least size if that is 0.
void lab_track_time(lab_track *track, const lab_runner *runner, double batch_seconds, double run_seconds);

// The time of one run of the batch that has arrived.
double lab_track_seconds(const lab_track *track);

// Starts a run whose result is read back for lab_verify.
void lab_track_check(lab_track *track, const lab_runner *runner);

#endif
