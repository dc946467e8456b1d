// `bench --compare`: the times of an earlier run, and whether today's are slower by more than the noise.
#ifndef WGF_CLI_BASELINE_H
#define WGF_CLI_BASELINE_H

#include "base/text.h"
#include "cli.h"
#include "lab/trial.h"

#include <jansson.h>

// Start from {0}.
typedef struct cli_baseline {
    const char *path; // NULL without --compare
    json_t *root;
    json_t *waiting;           // its timed rows that no result has been compared with yet
    json_t *only_new, *slower; // labels of results
    size_t compared;
    bool by_variant; // this run times each case under several variants
} cli_baseline;

typedef struct cli_change {
    double old_us; // 0 if there was nothing to compare with
    bool slower;
} cli_change;

// Reads the file that --compare names, if it names one. Free the baseline even after a failure.
wgf_status cli_baseline_load(cli_baseline *baseline, const cli_arguments *arguments, wgf_error *error);
void cli_baseline_free(cli_baseline *baseline);

// Warns of each member of `setup` that the earlier run had otherwise.
void cli_baseline_check_setup(const cli_baseline *baseline, json_t *setup);

cli_change cli_baseline_compare(cli_baseline *baseline, const lab_result *result);

// Names the cases that only one run timed, and those that got slower. WGF_FAILED if any did.
wgf_status cli_baseline_end(const cli_baseline *baseline, wgf_error *error);

#endif
