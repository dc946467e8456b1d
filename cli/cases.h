// Finding the cases that check and bench are asked for.
#ifndef WGF_CLI_CASES_H
#define WGF_CLI_CASES_H

#include "cli.h"
#include "lab/files/case_file.h"

// The options that select cases, for a command's table.
// clang-format off
#define CLI_CASE_OPTIONS \
    {"op", "NAME", "the operator of case files that do not state one"}, \
    {"filter", "TEXT,...", "only cases whose names hold one of these; a whole name selects that case alone"}, \
    {"preset", "NAME", "only cases of this preset: smoke, model, scale or stress"}, \
    {"suite", "headline", "only cases of this suite"}
// clang-format on

// Reads the cases of each operand, or else all that are built in; keeps those that the options select, and refuses a
// wrong one. A folder or an operator stands for its `file_name`. Free the cases even after a failure.
wgf_status cli_gather_cases(const cli_arguments *arguments, const char *file_name, lab_cases *cases, wgf_error *error);

// Appends all the cases of one operand, unchecked. `op`, if not NULL, is the operator of files that state none.
wgf_status cli_read_cases(const char *operand, const char *op, const char *file_name, lab_cases *cases,
                          wgf_error *error);

// Reads the operands after the operator's name, each of the form option=value.
wgf_status cli_read_attrs(const cli_arguments *arguments, wgf_arena *arena, const lab_attr **attrs, size_t *count,
                          wgf_error *error);

// Refuses a name that is no operator's, and lists those that are. `what` opens the sentence.
wgf_status cli_unknown_op(const char *what, const char *name, wgf_error *error);

#endif
