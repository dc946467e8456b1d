// The results of check and bench, written as they come: a table, or one JSON object with a case on each line.
#ifndef WGF_CLI_REPORT_H
#define WGF_CLI_REPORT_H

#include "baseline.h"
#include "cli.h"
#include "lab/trial.h"

#include <jansson.h>

typedef struct cli_report {
    lab_purpose purpose;
    bool json, explain, by_host;
    bool only_plans; // for a profile: a case that passes was planned, and did not run
    int name_width;
    size_t counts[LAB_SKIPPED + 1]; // by outcome
    cli_baseline *baseline;
} cli_report;

// `name_width` is the length of the longest of the cases' labels.
void cli_report_begin(cli_report *report, const cli_arguments *arguments, const wgf_device_info *info,
                      lab_purpose purpose, size_t name_width, cli_baseline *baseline);
void cli_report_add(cli_report *report, const lab_result *result);

// Ends the output, however the run ended. Returns `status`, or WGF_FAILED if a case failed or got slower.
wgf_status cli_report_end(const cli_report *report, wgf_status status, wgf_error *error);

// The length of a case's label in the table.
size_t cli_label_length(lab_purpose purpose, const char *op, const char *name);

// ---- Shared with other commands

extern const char *const cli_outcome_names[];

// A JSON string of any bytes; "" for NULL.
json_t *cli_json_string(const char *text);

// Writes a value on one line, and releases it.
void cli_print_json(json_t *json);

// The names of the features in use.
json_t *cli_json_features(const wgf_caps *caps);

void cli_print_device(const wgf_device_info *info);

#endif
