// Timing work on a GPU: a warm-up of sustained work, then the median of several batches. It advances by callbacks.
#ifndef WGF_LAB_TIMER_H
#define WGF_LAB_TIMER_H

#include <wgflash/wgflash.h>

#include <stdbool.h>

enum { LAB_MOST_BATCHES = 15 };

// A clock's grain is the error that one of its readings may have. A batch aims to last this many grains, and one of
// under half as many is too short to trust.
enum { LAB_GRAINS_A_BATCH = 20 };

typedef struct lab_timing {
    double seconds; // of one run: the median of the batches
    double spread;  // their interquartile range, over that median
    bool by_host;   // whether the host's clock was used, for want of the GPU's
    bool is_coarse; // even the largest batch was too short for the clock's grain
} lab_timing;

typedef struct lab_workload {
    // Starts the work `repeats` times over, and calls back when all is done. If it stores no GPU time in *seconds, the
    // host's clock counts from this call to the callback.
    wgf_status (*start)(void *work, uint32_t repeats, double *seconds, wgf_callback on_done, void *user);
    void *work;
    uint32_t runs; // in one repeat
    bool warm;     // the GPU was busy until now, so a short warm-up will do
    double grain;  // seconds; 0 where the clock is fine enough for any batch, as it is outside browsers
} lab_workload;

typedef struct lab_timer {
    lab_timing timing; // the result; the rest is private
    wgf_context *context;
    lab_workload workload;
    wgf_callback on_done;
    void *user;
    uint32_t repeats, batch_count;
    double warm_up_left, time_left, started, gpu_seconds;
    double batches[LAB_MOST_BATCHES];
} lab_timer;

// The timer must stay where it is until the callback. After a failure there is none.
wgf_status lab_timer_start(lab_timer *timer, wgf_context *context, lab_workload workload, wgf_callback on_done,
                           void *user);

#endif
