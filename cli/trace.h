// --trace FILE: gathers a context's spans, and at the end writes a Chrome trace and prints a summary.
#ifndef WGF_CLI_TRACE_H
#define WGF_CLI_TRACE_H

#include "base/arena.h"
#include "cli.h"
#include "formats/output.h"

#include <wgflash/trace.h>

#define CLI_TRACE_OPTION                                                                                               \
    { "trace", "FILE", "write the GPU's and the host's time as a Chrome trace, and show a summary" }

enum {
    CLI_MOST_SPANS = 200000, // in the file, which then has about 40 MB
    CLI_MOST_GROUPS = 16384, // past this, new groups are not told apart by their shapes
    CLI_GROUP_BUCKETS = 4096,
};

// The spans that have one name, variant, shader and shapes.
typedef struct cli_span_group {
    struct cli_span_group *next; // in its bucket
    uint32_t track;
    const char *name, *variant, *shader, *shapes;
    uint64_t count;
    double seconds;
} cli_span_group;

typedef struct cli_kept_span {
    const cli_span_group *group;
    double start, seconds;
    uint64_t submission, workgroups;
} cli_kept_span;

typedef struct cli_trace {
    const char *path;
    wgf_output *output;
    wgf_arena arena;
    bool has_timestamps, has_submitted;

    cli_span_group *buckets[CLI_GROUP_BUCKETS];
    size_t group_count;
    cli_kept_span *kept; // the first CLI_MOST_SPANS
    uint64_t span_count;

    double end, gpu_end;              // of the latest span, and of the GPU's latest
    uint64_t submissions;             // on the GPU
    double idle_within, idle_between; // the GPU's gaps: inside submissions, and from one to the next
} cli_trace;

// Creates the file's draft, so that a bad path is refused before any work. *trace is NULL without --trace.
wgf_status cli_trace_open(const cli_arguments *arguments, cli_trace **trace, wgf_error *error);

// These accept NULL for the trace.
wgf_status cli_trace_attach(cli_trace *trace, wgf_context *context, wgf_error *error);
void cli_trace_close(cli_trace *trace);

// Writes the file and the summary, and passes on the command's status unless that is WGF_OK. A command that
// failed before it ran anything leaves neither.
wgf_status cli_trace_finish(const cli_trace *trace, wgf_status status, wgf_error *error);

// ---- trace_summary.c

wgf_status cli_trace_print_summary(const cli_trace *trace, wgf_error *error);

#endif
