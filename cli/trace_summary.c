// The tables that --trace prints on standard error.
#include "base/sizes.h"
#include "trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 60 };

typedef struct table {
    int name_width, shader_width;
    double whole; // the seconds of which shares are taken
} table;

// The GPU's groups first, and on each track the longest first.
static int in_table_order(const void *first, const void *second) {
    const cli_span_group *a = first, *b = second;
    if (a->track != b->track) return a->track == WGF_TRACE_GPU ? -1 : 1;
    return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

static cli_span_group sum_of(const char *name, const cli_span_group *groups, size_t count) {
    cli_span_group sum = {.name = name, .shader = "", .shapes = ""};
    for (size_t i = 0; i < count; i++) {
        sum.count += groups[i].count;
        sum.seconds += groups[i].seconds;
    }
    return sum;
}

// Every template's name ends alike.
static int shader_length(const char *shader) {
    return (int)strcspn(shader, ".");
}

static void print_heading(const table *t, const char *name, const char *shader, const char *shapes) {
    fprintf(stderr, "\n%-*s  %-*s %9s %11s %10s %6s%s\n", t->name_width, name, t->shader_width, shader, "count",
            "total ms", "mean us", "share", shapes);
}

static void print_row(const table *t, cli_span_group row) {
    char count[24] = "", mean[32] = "";
    if (row.count > 0) {
        snprintf(count, sizeof count, "%" PRIu64, row.count);
        snprintf(mean, sizeof mean, "%.1f", row.seconds / (double)row.count * 1e6);
    }
    fprintf(stderr, "%-*s  %-*.*s %9s %11.3f %10s %5.1f%%%s%s\n", t->name_width, row.name, t->shader_width,
            shader_length(row.shader), row.shader, count, row.seconds * 1e3, mean,
            t->whole > 0 ? 100 * row.seconds / t->whole : 0, *row.shapes ? "  " : "", row.shapes);
}

static void print_time(const table *t, const char *name, uint64_t count, double seconds) {
    print_row(t, (cli_span_group){.name = name, .shader = "", .shapes = "", .count = count, .seconds = seconds});
}

static void print_gpu(table t, const cli_trace *trace, const cli_span_group *groups, size_t count) {
    cli_span_group busy = sum_of("dispatches", groups, count);
    size_t shown = wgf_min(count, MOST_ROWS);
    t.whole = busy.seconds;
    print_heading(&t, "operator", "shader", "  shapes");
    for (size_t i = 0; i < shown; i++)
        print_row(&t, groups[i]);
    if (shown < count) print_row(&t, sum_of("all others", groups + shown, count - shown));

    t.whole += trace->idle_within + trace->idle_between;
    print_heading(&t, "GPU", "", "");
    print_row(&t, busy);
    print_time(&t, "idle in submissions", busy.count - trace->submissions, trace->idle_within);
    print_time(&t, "idle between them", trace->submissions - 1, trace->idle_between);
}

static void print_host(table t, const cli_trace *trace, const cli_span_group *groups, size_t count) {
    t.whole = trace->end;
    print_heading(&t, "host", "", "");
    for (size_t i = 0; i < count; i++)
        print_row(&t, groups[i]);
    print_time(&t, "outside the library", 0, fmax(t.whole - sum_of("", groups, count).seconds, 0));
}

wgf_status cli_trace_print_summary(const cli_trace *trace, wgf_error *error) {
    cli_span_group *groups = calloc(trace->group_count + 1, sizeof *groups);
    if (!groups) return wgf_fail_memory(error);
    table t = {.name_width = (int)strlen("outside the library")};
    size_t count = 0, gpu_count = 0;
    for (size_t bucket = 0; bucket < CLI_GROUP_BUCKETS; bucket++) {
        for (const cli_span_group *group = trace->buckets[bucket]; group; group = group->next) {
            groups[count++] = *group;
            gpu_count += group->track == WGF_TRACE_GPU;
            t.name_width = (int)wgf_max(t.name_width, strlen(group->name));
            t.shader_width = (int)wgf_max(t.shader_width, shader_length(group->shader));
        }
    }
    qsort(groups, count, sizeof *groups, in_table_order);
    if (gpu_count > 0) print_gpu(t, trace, groups, gpu_count);
    if (count > gpu_count) print_host(t, trace, groups + gpu_count, count - gpu_count);
    if (gpu_count > 0) cli_message("each dispatch had a pass of its own, so the run was slower than without --trace");
    if (count == 0) cli_message("nothing ran on the device, so the trace is empty");
    if (count > 0 && !trace->has_timestamps)
        cli_message("the device has no timestamp queries, so the trace has the host's time alone");
    free(groups);
    return WGF_OK;
}
