// What the files of `wgflash tune` share.
#ifndef WGF_CLI_TUNE_H
#define WGF_CLI_TUNE_H

#include "lab/files/case_file.h"
#include "lab/tune/model_cases.h"
#include "lab/tune/tuner.h"
#include "tuning.h"

typedef struct cli_tune_job {
    const cli_arguments *arguments;
    bool json;
    lab_choice forced;
    wgf_encoder_config encoder; // with --model, one of these two has a size
    wgf_decoder_config decoder;
    lab_model_cases model_cases;
    lab_cases cases;
    double *weights; // by case
    wgf_context *contexts[LAB_MOST_LANES];
    size_t context_count;
    char path[PATH_MAX]; // of the tuning file
    wgf_error save_failure;

    int name_width;
    size_t counts[3], faults; // by lab_outcome
    double log_gains;         // summed over the cases that passed
    double progress_at;       // when it is next shown
    bool shows_progress;      // standard error ends in a line of it
} cli_tune_job;

// ---- tune_cases.c

// Reads the operands' cases, before any device is opened.
wgf_status cli_tune_gather(cli_tune_job *job, wgf_error *error);

// Keeps those worth tuning on such a device, in the order in which to tune them, and gives them their weights.
wgf_status cli_tune_select(cli_tune_job *job, const wgf_caps *caps, wgf_error *error);

// ---- tune_model.c

// Reads the config of --model, if it is given, and the options that go with it.
wgf_status cli_tune_read_model(cli_tune_job *job, wgf_error *error);

// Fills in job->model_cases.
wgf_status cli_tune_visit_model(cli_tune_job *job, const wgf_caps *caps, wgf_error *error);

// ---- tune_report.c

wgf_status cli_tune_list(cli_tune_job *job, const cli_target *target, wgf_error *error);

void cli_tune_begin_report(cli_tune_job *job);
void cli_tune_show_progress(cli_tune_job *job, lab_tuner_progress progress);
void cli_tune_report_case(cli_tune_job *job, const lab_tuned *tuned);
void cli_tune_report_fault(const lab_case *source, const wgf_choice *choice, const char *why, void *job);
void cli_tune_end_report(cli_tune_job *job, lab_tuner_progress progress);

#endif
