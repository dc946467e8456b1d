// `wgflash tune`: the lab's tuner, with cases from files, and its rows saved as they come.
#include "tune.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "cases.h"
#include "device.h"
#include "formats/file.h"
#include "lab/files/tuning_file.h"
#include "lab/stage.h"
#include "print.h"
#include "signals.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum { USUAL_BUDGET = 60 };

static wgf_status save(const cli_tune_job *job, const char *row, wgf_error *error) {
    const wgf_device_info *info = wgf_context_info(job->contexts[0]);
    wgf_text text = {0};
    wgf_profile_write(&text, info->adapter, info->caps);
    wgf_text_printf(&text, "%s", row);
    wgf_status status = text.failed ? wgf_fail_memory(error) : cli_save_tuning(job->path, info->adapter, &text, error);
    wgf_text_free(&text);
    return status;
}

static void on_tuned(const lab_tuned *tuned, void *user) {
    cli_tune_job *job = user;
    if (tuned->outcome == LAB_PASSED && job->save_failure.status == WGF_OK)
        job->save_failure.status = save(job, tuned->row, &job->save_failure);
    cli_tune_report_case(job, tuned);
}

static wgf_status drive(cli_tune_job *job, lab_tuner *tuner, wgf_error *error) {
    cli_catch_signals();
    cli_tune_begin_report(job);
    wgf_status lost = WGF_OK;
    for (lab_tuner_state state = LAB_TUNER_WORKED; state != LAB_TUNER_DONE; state = lab_tuner_advance(tuner)) {
        if (state == LAB_TUNER_WAITS) nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        for (size_t i = 0; i < job->context_count; i++) {
            // Other failures reach the tuner, with the candidate that they belong to.
            if (wgf_poll(job->contexts[i]) == WGF_DEVICE_LOST)
                lost = lab_context_status(job->contexts[i], WGF_DEVICE_LOST, error);
        }
        if (lost != WGF_OK || cli_caught_signal() || job->save_failure.status != WGF_OK) lab_tuner_stop(tuner);
        cli_tune_show_progress(job, lab_tuner_progress_of(tuner));
    }
    cli_tune_end_report(job, lab_tuner_progress_of(tuner));
    WGF_TRY(lost);
    *error = job->save_failure;
    WGF_TRY(error->status);
    if (job->faults > 0) return wgf_fail(error, WGF_FAILED, "%zu candidates were faulty, and did not win", job->faults);
    if (job->counts[LAB_FAILED] == 0) return WGF_OK;
    return wgf_fail(error, WGF_FAILED, "%zu of %zu cases failed", job->counts[LAB_FAILED], job->cases.count);
}

// Enough to compile on all cores, as far as they open within `seconds`. Returns the time that it took.
static double open_more_contexts(cli_tune_job *job, double seconds) {
    const wgf_device_info *info = wgf_context_info(job->contexts[0]);
    if (info->caps->kind == WGF_ADAPTER_SOFTWARE || strcmp(info->runtime, "dawn") != 0) return 0;
    size_t wanted = wgf_min(wgf_min((uint64_t)fmax((double)sysconf(_SC_NPROCESSORS_ONLN), 0) / 2, job->cases.count),
                            LAB_MOST_LANES);
    double started = wgf_now();
    wgf_error ignored;
    while (job->context_count < wanted && wgf_now() - started < seconds &&
           cli_open_untuned(job->arguments, &job->contexts[job->context_count], &ignored) == WGF_OK)
        job->context_count++;
    return fmin(wgf_now() - started, 2 * seconds);
}

static wgf_status tune(cli_tune_job *job, wgf_error *error) {
    const cli_arguments *arguments = job->arguments;
    lab_tuner_options options = {.forced = job->forced,
                                 .exhaustive = cli_value(arguments, "exhaustive") != NULL,
                                 .on_tuned = on_tuned,
                                 .on_fault = cli_tune_report_fault,
                                 .user = job};
    options.budget = options.exhaustive ? (double)INFINITY : USUAL_BUDGET;
    WGF_TRY(cli_real(arguments, "budget", 0.1, 1e6, &options.budget, error));
    const char *output = cli_value(arguments, "output");
    WGF_TRY(output ? wgf_path(job->path, error, "%s", output) : cli_tuning_path(arguments, job->path, error));
    if (!*job->path || wgf_is_folder(job->path))
        return wgf_fail(error, WGF_INVALID, "the rows would go to \"%s\", which is not a file's name", job->path);

    WGF_TRY(cli_open_device(arguments, &job->contexts[0], error));
    job->context_count = 1;
    const wgf_caps *caps = wgf_context_info(job->contexts[0])->caps;
    WGF_TRY(cli_submission_limit(arguments, caps, &options.submission_limit, error));
    WGF_TRY(cli_tune_select(job, caps, error));
    WGF_TRY(lab_tuning_prepare(job->path, error));
    options.cases = job->cases.items;
    options.weights = job->weights;
    options.case_count = job->cases.count;
    options.budget -= open_more_contexts(job, options.budget / 10);
    options.contexts = job->contexts;
    options.context_count = job->context_count;
    lab_tuner *tuner = lab_tuner_create(&options);
    if (!tuner) return wgf_fail_memory(error);
    wgf_status status = drive(job, tuner, error);
    lab_tuner_release(tuner);
    return status;
}

static wgf_status list(cli_tune_job *job, wgf_error *error) {
    cli_target target;
    WGF_TRY(cli_find_target(job->arguments, &target, error));
    wgf_status status = cli_tune_select(job, &target.profile.caps, error);
    if (status == WGF_OK) status = cli_tune_list(job, &target, error);
    wgf_rows_free(&target.rows);
    return status;
}

static wgf_status run_job(cli_tune_job *job, wgf_text *knobs, wgf_error *error) {
    WGF_TRY(cli_read_variant(job->arguments, &job->forced.variant, error));
    WGF_TRY(cli_read_knobs(job->arguments, knobs, error));
    job->forced.knobs = knobs->data;
    WGF_TRY(cli_tune_gather(job, error));
    return cli_value(job->arguments, "list") ? list(job, error) : tune(job, error);
}

static wgf_status run(const cli_arguments *arguments, wgf_error *error) {
    cli_tune_job job = {.arguments = arguments, .json = cli_value(arguments, "json") != NULL};
    wgf_text knobs = {0};
    wgf_status status = run_job(&job, &knobs, error);
    for (size_t i = 0; i < job.context_count; i++)
        wgf_context_release(job.contexts[i]);
    lab_cases_free(&job.cases);
    lab_model_cases_free(&job.model_cases);
    wgf_text_free(&knobs);
    if (status != WGF_OK) cli_make_printable(error);
    return status;
}

static const cli_option options[] = {
    {"budget", "SECONDS", "the time for all cases together (default: 60; no limit with --exhaustive)"},
    {"output", "FILE", "the tuning file to merge the rows into (default: the one that commands read)"},
    {"list", NULL, "print the candidates, and why other settings were dropped; time nothing"},
    {"exhaustive", NULL, "time every candidate"},
    CLI_CASE_OPTIONS,
    {"model", "MODEL", "tune the shapes of an encoder's or a decoder's folder or Hugging Face name"},
    {"dtype", "f16|f32", "with --model: as for embed and generate, as are the next five (default: f16)"},
    {"batch-tokens", "N", "the most tokens in one batch or step"},
    {"weights", "q8_0|q4_0", "a decoder's quantized weights"},
    {"kv", "fp8", "its cache in 8 bits"},
    {"context", "N", "the most tokens of a prompt and its reply"},
    {"cache-tokens", "N", "the cache's room"},
    {"sequences", "N", "tune for so many prompts at once (default: one, as generate --prompt runs)"},
    {0},
};

const cli_command cli_tune = {"tune", "[OP|FILE|DIR...]",
                              "Find the fastest variants and knobs for this GPU, and keep them", options, run};
