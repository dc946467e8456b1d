// The user's tuning file, and the device that a command plans for without running anything.
#ifndef WGF_CLI_TUNING_H
#define WGF_CLI_TUNING_H

#include "cli.h"
#include "planner/profile.h"
#include "planner/rows.h"

#include <limits.h>

// The file that --tuning names, or else the one in the user's cache folder. It need not exist.
wgf_status cli_tuning_path(const cli_arguments *arguments, char path[PATH_MAX], wgf_error *error);

// Gives a context the rows that --tuning asks for; cli_open_device does this. A bad file costs a warning.
wgf_status cli_load_tuning(const cli_arguments *arguments, wgf_context *context, wgf_error *error);

// Merges a tuning text into the file at `path`, atomically and under a lock, making its folder if need be. Give it
// only the rows that this run found, as often as there are new ones.
wgf_status cli_save_tuning(const char *path, const wgf_adapter *adapter, const wgf_text *found, wgf_error *error);

// Plan with wgf_select_tuned(problem, &target.profile.caps, &target.rows, ...).
typedef struct cli_target {
    wgf_profile profile;
    wgf_rows rows;
} cli_target;

// As wgf_context_info would tell of it, with the runtime "no runtime". It points into the target.
wgf_device_info cli_target_info(const cli_target *target);

// The profile that --profile names, with no runtime loaded; or else the live device, which is opened and released.
// Either way --without, --limits, --checks, --binding-limit and --tuning apply. Free the rows after success only.
wgf_status cli_find_target(const cli_arguments *arguments, cli_target *target, wgf_error *error);

// --tuning, or else WGFLASH_TUNING; NULL for the file in the cache.
const char *cli_wanted_tuning(const cli_arguments *arguments);

#endif
