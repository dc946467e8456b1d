// The options of every command that touches a GPU.
#ifndef WGF_CLI_DEVICE_H
#define WGF_CLI_DEVICE_H

#include "base/text.h"
#include "cli.h"
#include "kernel/op.h"

extern const cli_option cli_gpu_options[];

// What the options ask of a device.
wgf_status cli_read_open_options(const cli_arguments *arguments, wgf_open_options *options, wgf_error *error);

// The operations in a submission: --submission-limit, or else what suits the device, which may be NULL. 0: no limit.
wgf_status cli_submission_limit(const cli_arguments *arguments, const wgf_caps *caps, uint64_t *limit,
                                wgf_error *error);

// As cli_open_device, but does not look at --tuning.
wgf_status cli_open_untuned(const cli_arguments *arguments, wgf_context **context, wgf_error *error);

// As cli_open_context, but forces nothing.
wgf_status cli_open_device(const cli_arguments *arguments, wgf_context **context, wgf_error *error);

// Reads --variant, which some operator must have.
wgf_status cli_read_variant(const cli_arguments *arguments, const char **variant, wgf_error *error);

// Joins every --set into `knobs`, all of which some one operator must have.
wgf_status cli_read_knobs(const cli_arguments *arguments, wgf_text *knobs, wgf_error *error);

// What a choice means for one operator: itself, or NULL where it is meant for other operators.
const char *cli_variant_for(const wgf_op *op, const char *variant);
const char *cli_knobs_for(const wgf_op *op, const char *knobs);

// Forces a choice in each operator that it is meant for, and none in the others.
wgf_status cli_force_all(wgf_context *context, const char *variant, const char *knobs);

#endif
