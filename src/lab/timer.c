#include "lab/timer.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_BATCHES = 3,
    MOST_RUNS = 2048, // in a batch: the GPU idles while the host encodes them
};

typedef struct schedule {
    double warm_up, batch, total; // seconds
} schedule;

// An idle H100 drops to 345 MHz, and needs half a second of work to reach its sustained clocks.
static const schedule cold = {0.5, 0.02, 0.3}, warm = {0.1, 0.02, 0.3};
// One run, in which a software adapter compiles, is warm-up enough.
static const schedule software = {1e-9, 0.005, 0.03};

static const schedule *schedule_of(const lab_timer *timer) {
    if (wgf_context_info(timer->context)->caps->kind == WGF_ADAPTER_SOFTWARE) return &software;
    return timer->workload.warm ? &warm : &cold;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void summarize(lab_timer *timer) {
    uint32_t count = timer->batch_count;
    const double *sorted = timer->batches;
    qsort(timer->batches, count, sizeof *timer->batches, ascending);
    double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    timer->timing.seconds = median;
    timer->timing.spread = (sorted[count - 1 - count / 4] - sorted[count / 4]) / median;
}

static void on_batch(wgf_status status, const char *message, void *user);

static wgf_status start_batch(lab_timer *timer) {
    timer->gpu_seconds = 0;
    timer->started = wgf_now();
    return timer->workload.start(timer->workload.work, timer->repeats, &timer->gpu_seconds, on_batch, timer);
}

// False once there are batches enough.
static bool record_batch(lab_timer *timer) {
    double elapsed = fmax(wgf_now() - timer->started, 1e-9);
    bool by_host = timer->gpu_seconds <= 0;
    double seconds = by_host ? elapsed : timer->gpu_seconds, each = seconds / timer->repeats;
    double least = LAB_GRAINS_A_BATCH * timer->workload.grain, most_repeats = (double)MOST_RUNS / timer->workload.runs;
    // Coarse timestamps may differ by 0.
    bool has_timestamps = wgf_context_info(timer->context)->caps->features & WGF_FEATURE_TIMESTAMPS;
    bool is_short = (has_timestamps ? fmax(timer->gpu_seconds, 0) : seconds) < least / 2;
    if (timer->warm_up_left > 0 || (is_short && timer->batch_count == 0 && timer->repeats + 1 <= most_repeats)) {
        // Work too small to keep the GPU busy is not waited for without end.
        timer->warm_up_left -= fmax(seconds, elapsed / 2);
        double wanted = fmax(ceil(fmax(schedule_of(timer)->batch, least) / each), is_short ? 2.0 * timer->repeats : 1);
        timer->repeats = (uint32_t)fmax(1, fmin(wanted, fmin(8.0 * timer->repeats, most_repeats)));
        return true;
    }
    timer->timing.by_host |= by_host;
    timer->timing.is_coarse |= is_short && timer->repeats + 1 > most_repeats;
    timer->batches[timer->batch_count++] = each / timer->workload.runs;
    timer->time_left -= elapsed;
    return timer->batch_count < (timer->time_left > 0 ? LAB_MOST_BATCHES : LEAST_BATCHES);
}

static void on_batch(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_timer *timer = user;
    if (status == WGF_OK && record_batch(timer)) {
        status = start_batch(timer);
        if (status == WGF_OK) return;
        message = wgf_context_error(timer->context);
    }
    if (status == WGF_OK) summarize(timer);
    if (timer->on_done) timer->on_done(status, message, timer->user);
}

wgf_status lab_timer_start(lab_timer *timer, wgf_context *context, lab_workload workload, wgf_callback on_done,
                           void *user) {
    *timer = (lab_timer){.context = context, .workload = workload, .on_done = on_done, .user = user, .repeats = 1};
    timer->warm_up_left = schedule_of(timer)->warm_up;
    timer->time_left = schedule_of(timer)->total;
    return start_batch(timer);
}
