#include "kernel/simple.h"

#include "kernel/caps.h"

const wgf_knob wgf_simple_knobs[] = {[WGF_THREADS] = {"threads", {64, 128, 256}}, {0}};

void wgf_simple_choose_knobs(wgf_job *job) {
    job->knobs[WGF_THREADS] = wgf_usual_threads(job->caps);
}

const char *wgf_simple_refuse(const wgf_job *job) {
    return wgf_refuse_workgroup(job->caps, job->knobs[WGF_THREADS], 0);
}
