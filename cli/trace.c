#include "trace.h"

#include "arguments.h"
#include "base/digest.h"
#include "base/sizes.h"
#include "base/text.h"
#include "lab/stage.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>

// ---- Gathering. Nothing is formatted or written until the end, which would slow the work that is being measured

static const char *keep_text(cli_trace *trace, const char *text) {
    return wgf_arena_copy(&trace->arena, text, strlen(text));
}

// NULL if there is no such group and none may be added, or if out of memory.
static cli_span_group *group_of(cli_trace *trace, const wgf_trace_span *span, const char *shapes, bool may_add) {
    uint64_t digest = wgf_digest_bytes(wgf_digest_bytes(0, span->name, strlen(span->name)), shapes, strlen(shapes));
    cli_span_group **bucket = &trace->buckets[digest % CLI_GROUP_BUCKETS];
    for (cli_span_group *group = *bucket; group; group = group->next) {
        if (strcmp(group->name, span->name) == 0 && strcmp(group->variant, span->variant) == 0 &&
            strcmp(group->shader, span->shader) == 0 && strcmp(group->shapes, shapes) == 0) {
            return group;
        }
    }
    cli_span_group *group = may_add ? wgf_arena_alloc(&trace->arena, sizeof *group) : NULL;
    if (!group) return NULL;
    *group = (cli_span_group){.next = *bucket,
                              .track = span->track,
                              .name = keep_text(trace, span->name),
                              .variant = keep_text(trace, span->variant),
                              .shader = keep_text(trace, span->shader),
                              .shapes = keep_text(trace, shapes)};
    if (trace->arena.failed) return NULL;
    trace->group_count++;
    return *bucket = group;
}

static void note_gap(cli_trace *trace, const wgf_trace_span *span) {
    double gap = trace->submissions > 0 ? fmax(span->start - trace->gpu_end, 0) : 0;
    *(span->submission == trace->submissions ? &trace->idle_within : &trace->idle_between) += gap;
    trace->submissions = span->submission;
    trace->gpu_end = span->start + span->seconds;
}

static void on_span(const wgf_trace_span *span, void *user) {
    cli_trace *trace = user;
    cli_span_group *group = group_of(trace, span, span->shapes, trace->group_count < CLI_MOST_GROUPS);
    if (!group) group = group_of(trace, span, "", true);
    if (!group) return;
    group->count++;
    group->seconds += span->seconds;
    if (span->track == WGF_TRACE_GPU) note_gap(trace, span);
    trace->has_submitted |= strcmp(span->name, "submit") == 0;
    trace->end = fmax(trace->end, span->start + span->seconds);
    if (trace->span_count < CLI_MOST_SPANS) {
        trace->kept[trace->span_count] =
            (cli_kept_span){group, span->start, span->seconds, span->submission, span->workgroups};
    }
    trace->span_count++;
}

// ---- The file. All its strings are the library's own names, which need no escapes

static void append_event(wgf_text *out, const cli_kept_span *span) {
    const cli_span_group *group = span->group;
    // Rounding the two ends, and not the length, keeps neighbours from overlapping.
    double start_ns = round(span->start * 1e9), end_ns = round((span->start + span->seconds) * 1e9);
    bool on_gpu = group->track == WGF_TRACE_GPU;
    wgf_text_printf(out,
                    ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"cat\":\"%s\",\"name\":\"%s\",\"ts\":%.3f,\"dur\":%.3f",
                    on_gpu ? 2 : 1, on_gpu ? "gpu" : "host", group->name, start_ns / 1e3, (end_ns - start_ns) / 1e3);
    if (on_gpu) {
        wgf_text_printf(out,
                        ",\"args\":{\"variant\":\"%s\",\"shader\":\"%s\",\"shapes\":\"%s\",\"workgroups\":%" PRIu64
                        ",\"submission\":%" PRIu64 "}",
                        group->variant, group->shader, group->shapes, span->workgroups, span->submission);
    }
    wgf_text_append(out, "}", 1);
}

static wgf_status write_file(const cli_trace *trace, wgf_error *error) {
    uint64_t kept = wgf_min(trace->span_count, CLI_MOST_SPANS);
    wgf_text text = {0};
    wgf_text_printf(&text,
                    "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"timestamps\":%s,\"spans_left_out\":%" PRIu64 "},\n"
                    "\"traceEvents\":[\n"
                    "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"wgflash\"}},\n"
                    "{\"ph\":\"M\",\"pid\":1,\"tid\":1,\"name\":\"thread_name\",\"args\":{\"name\":\"host\"}},\n"
                    "{\"ph\":\"M\",\"pid\":1,\"tid\":2,\"name\":\"thread_name\",\"args\":{\"name\":\"GPU\"}}",
                    trace->has_timestamps ? "true" : "false", trace->span_count - kept);
    for (uint64_t i = 0; i < kept; i++)
        append_event(&text, &trace->kept[i]);
    wgf_text_printf(&text, "\n]}\n");
    wgf_status status =
        text.failed ? wgf_fail_memory(error) : wgf_output_write(trace->output, text.data, text.length, error);
    wgf_text_free(&text);
    return status == WGF_OK ? wgf_output_commit(trace->output, error) : status;
}

// ---- From start to end

static bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && S_ISREG(a.st_mode) && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static wgf_status check_path(const cli_arguments *arguments, const char *path, wgf_error *error) {
    for (const cli_word *word = arguments->words; word < arguments->words + arguments->count; word++) {
        const char *option = word->option ? word->option : "";
        if (strcmp(option, "trace") == 0) continue;
        if (is_same_file(path, word->value) || (strcmp(option, "output") == 0 && strcmp(path, word->value) == 0))
            return wgf_fail(error, WGF_INVALID, "--trace would replace %s, which the command also uses", path);
    }
    return WGF_OK;
}

wgf_status cli_trace_open(const cli_arguments *arguments, cli_trace **trace, wgf_error *error) {
    const char *path = cli_value(arguments, "trace");
    *trace = NULL;
    if (!path) return WGF_OK;
    if (!*path) return wgf_fail(error, WGF_INVALID, "--trace needs a value: FILE");
    if (cli_value(arguments, "profile"))
        return wgf_fail(error, WGF_INVALID, "--profile runs nothing, so --trace would have nothing to show");
    WGF_TRY(check_path(arguments, path, error));
    cli_trace *made = *trace = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    made->path = path;
    made->kept = calloc(CLI_MOST_SPANS, sizeof *made->kept);
    return made->kept ? wgf_output_open(path, &made->output, error) : wgf_fail_memory(error);
}

wgf_status cli_trace_attach(cli_trace *trace, wgf_context *context, wgf_error *error) {
    if (!trace) return WGF_OK;
    trace->has_timestamps = wgf_context_info(context)->caps->features & WGF_FEATURE_TIMESTAMPS;
    return lab_context_status(context, wgf_context_trace(context, on_span, trace), error);
}

static wgf_status write_and_summarize(const cli_trace *trace, wgf_error *error) {
    if (trace->arena.failed) return wgf_fail_memory(error);
    WGF_TRY(cli_trace_print_summary(trace, error));
    WGF_TRY(write_file(trace, error));
    if (trace->span_count > CLI_MOST_SPANS) {
        cli_message("the trace was cut: %s has the first %d of %" PRIu64 " spans, and the summary has them all",
                    trace->path, CLI_MOST_SPANS, trace->span_count);
    }
    return WGF_OK;
}

wgf_status cli_trace_finish(const cli_trace *trace, wgf_status status, wgf_error *error) {
    if (!trace || (status != WGF_OK && !trace->has_submitted)) return status;
    wgf_error own = {0};
    wgf_status written = write_and_summarize(trace, status == WGF_OK ? error : &own);
    if (own.status != WGF_OK) cli_message("%s", own.message);
    return status == WGF_OK ? written : status;
}

void cli_trace_close(cli_trace *trace) {
    if (!trace) return;
    wgf_output_close(trace->output);
    wgf_arena_free(&trace->arena);
    free(trace->kept);
    free(trace);
}
