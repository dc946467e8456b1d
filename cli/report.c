#include "report.h"

#include "planner/profile.h"
#include "tuning.h"

#include <stdio.h>
#include <string.h>

enum { MOST_NAME_WIDTH = 64 };

const char *const cli_outcome_names[] = {"passed", "failed", "skipped"};

static const char *outcome_name(const cli_report *report, lab_outcome outcome) {
    return outcome == LAB_PASSED && report->only_plans ? "planned" : cli_outcome_names[outcome];
}

static size_t count_all(const cli_report *report) {
    return report->counts[LAB_PASSED] + report->counts[LAB_FAILED] + report->counts[LAB_SKIPPED];
}

// Rates in units of `unit` a second.
static double rate(const lab_result *result, double amount, double unit) {
    return amount / result->timing.seconds / unit;
}

// ---- JSON

// Jansson refuses invalid UTF-8, which a runtime's message or a sentence cut short may be.
json_t *cli_json_string(const char *text) {
    json_t *string = json_string(text ? text : "");
    if (string || !text) return string;
    char ascii[sizeof(wgf_error)];
    snprintf(ascii, sizeof ascii, "%s", text);
    for (char *letter = ascii; *letter; letter++) {
        if ((unsigned char)*letter > 127) *letter = '?';
    }
    return json_string(ascii);
}

void cli_print_json(json_t *json) {
    json_dumpf(json, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    json_decref(json);
}

json_t *cli_json_features(const wgf_caps *caps) {
    json_t *features = json_array();
    for (uint32_t bit = 0; wgf_feature_names[bit]; bit++) {
        if (caps->features & (1U << bit)) json_array_append_new(features, json_string(wgf_feature_names[bit]));
    }
    return features;
}

// What the results depend on, beside the cases.
static json_t *describe_setup(const cli_arguments *arguments, const wgf_device_info *info, lab_purpose purpose) {
    json_t *setup = json_pack("{so ss}", "device", cli_json_string(info->adapter->name), "runtime", info->runtime);
    if (purpose != LAB_BENCH) return setup;
    const char *limits = cli_value(arguments, "limits"), *tuning = cli_wanted_tuning(arguments);
    json_object_set_new(setup, "driver", cli_json_string(info->adapter->driver));
    json_object_set_new(setup, "features", cli_json_features(info->caps));
    json_object_set_new(setup, "checks", json_boolean(info->caps->checks));
    json_object_set_new(setup, "limits", cli_json_string(limits ? limits : "best"));
    json_object_set_new(setup, "tuning", cli_json_string(tuning));
    return setup;
}

static void set_number(json_t *row, const char *key, bool known, double number) {
    json_t *value = known ? json_real(number) : NULL;
    json_object_set_new(row, key, value ? value : json_null());
}

// An explanation's first line ends in all the plan's knobs, as --set would take them.
static json_t *knobs_in_effect(const char *explanation) {
    size_t end = explanation ? strcspn(explanation, "\n") : 0, first = end;
    while (first > 0 && explanation[first - 1] != ' ')
        first--;
    bool has_knobs = end > 0 && memchr(explanation + first, '=', end - first);
    return has_knobs ? json_stringn(explanation + first, end - first) : json_string("");
}

static void print_json_row(const cli_report *report, const lab_result *result, cli_change change) {
    json_t *row =
        json_pack("{so so ss so so so so}", "name", cli_json_string(result->name), "op", cli_json_string(result->op),
                  "status", outcome_name(report, result->outcome), "variant", cli_json_string(result->choice.variant),
                  "knobs", knobs_in_effect(result->explanation), "set", cli_json_string(result->choice.knobs),
                  "message", cli_json_string(result->why.message));
    if (report->purpose == LAB_BENCH) {
        bool timed = result->outcome == LAB_PASSED;
        set_number(row, "us", timed, result->timing.seconds * 1e6);
        set_number(row, "spread", timed, result->timing.spread);
        set_number(row, "tflops", timed, rate(result, result->work.flops, 1e12));
        set_number(row, "gbps", timed, rate(result, result->work.bytes, 1e9));
        if (result->metric.flops > 0) set_number(row, "file_tflops", timed, rate(result, result->metric.flops, 1e12));
        if (result->metric.bytes > 0) set_number(row, "file_gbps", timed, rate(result, result->metric.bytes, 1e9));
        if (timed) json_object_set_new(row, "clock", json_string(result->timing.by_host ? "host" : "gpu"));
    }
    if (report->baseline->path) {
        set_number(row, "old_us", change.old_us > 0, change.old_us);
        json_object_set_new(row, "slower", json_boolean(change.slower));
    }
    if (report->explain) json_object_set_new(row, "explanation", cli_json_string(result->explanation));
    // The comma comes first, so that each line is whole when it is written.
    fputs(count_all(report) > 0 ? ", " : "  ", stdout);
    cli_print_json(row);
    putchar('\n');
}

// ---- The table

// Bench cases have their operators in their names.
size_t cli_label_length(lab_purpose purpose, const char *op, const char *name) {
    const char *dot = strrchr(op, '.');
    return strlen(name) + (purpose == LAB_CHECK ? strlen(dot ? dot + 1 : op) + 1 : 0);
}

static void print_rate(double value) {
    if (value > 0) {
        printf(" %9.*f", value < 1 ? 4 : value < 100 ? 2 : 1, value);
    } else {
        printf(" %9s", "-");
    }
}

static void print_timing(const lab_result *result) {
    printf(" %11.1f%c %5.1f%%", result->timing.seconds * 1e6, result->timing.by_host ? '*' : ' ',
           result->timing.spread * 100);
    print_rate(rate(result, result->work.flops, 1e12));
    print_rate(rate(result, result->work.bytes, 1e9));
    if (result->metric.flops > 0) printf("  file: %.4g TFLOP/s", rate(result, result->metric.flops, 1e12));
    if (result->metric.bytes > 0) printf("  file: %.4g GB/s", rate(result, result->metric.bytes, 1e9));
}

static void print_row(const cli_report *report, const lab_result *result, cli_change change) {
    const char *outcome = result->outcome == LAB_FAILED ? "FAILED" : outcome_name(report, result->outcome);
    const char *variant = result->choice.variant ? result->choice.variant : "-", *dot = strrchr(result->op, '.');
    int padding = report->name_width - (int)cli_label_length(report->purpose, result->op, result->name);
    if (report->purpose == LAB_CHECK) printf("%-7s  %s ", outcome, dot ? dot + 1 : result->op);
    printf("%s%*s  %-*s", result->name, padding > 0 ? padding : 0, "", report->purpose == LAB_BENCH ? 10 : 0, variant);
    if (report->purpose == LAB_BENCH && result->outcome == LAB_PASSED) print_timing(result);
    if (change.old_us > 0)
        printf("  %+6.1f%%%s", (result->timing.seconds * 1e6 / change.old_us - 1) * 100,
               change.slower ? " SLOWER" : "");
    if (result->choice.knobs) printf("  %s", result->choice.knobs);
    if (report->purpose == LAB_BENCH && result->outcome != LAB_PASSED) printf("  %s:", outcome);
    printf("%s%s\n", result->outcome == LAB_PASSED ? "" : "  ", result->why.message);
    for (const char *line = report->explain ? result->explanation : NULL; line && *line;) {
        int length = (int)strcspn(line, "\n");
        printf("    %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

// ---- Either

void cli_print_device(const wgf_device_info *info) {
    printf("%s, on %s, bounds checks %s\n", info->adapter->name, info->runtime, info->caps->checks ? "on" : "off");
}

void cli_report_begin(cli_report *report, const cli_arguments *arguments, const wgf_device_info *info,
                      lab_purpose purpose, size_t name_width, cli_baseline *baseline) {
    *report = (cli_report){.purpose = purpose,
                           .baseline = baseline,
                           .json = cli_value(arguments, "json") != NULL,
                           .explain = cli_value(arguments, "explain") != NULL,
                           .only_plans = cli_value(arguments, "profile") != NULL,
                           .name_width = name_width < MOST_NAME_WIDTH ? (int)name_width : MOST_NAME_WIDTH};
    json_t *setup = describe_setup(arguments, info, purpose);
    cli_baseline_check_setup(baseline, setup);
    if (report->json) {
        putchar('{');
        json_dumpf(setup, stdout, JSON_EMBED);
        puts(", \"cases\": [");
    }
    json_decref(setup);
    if (report->json) return;
    cli_print_device(info);
    if (purpose == LAB_BENCH) {
        printf("%-*s  %-10s %11s  %6s %9s %9s\n", report->name_width, "case", "variant", "us", "spread", "TFLOP/s",
               "GB/s");
    }
}

void cli_report_add(cli_report *report, const lab_result *result) {
    (report->json ? print_json_row : print_row)(report, result, cli_baseline_compare(report->baseline, result));
    report->counts[result->outcome]++;
    report->by_host |= result->timing.by_host;
}

wgf_status cli_report_end(const cli_report *report, wgf_status status, wgf_error *error) {
    const size_t *counts = report->counts;
    if (report->json) {
        printf("], \"%s\": %zu, \"failed\": %zu, \"skipped\": %zu}\n", outcome_name(report, LAB_PASSED),
               counts[LAB_PASSED], counts[LAB_FAILED], counts[LAB_SKIPPED]);
    } else if (report->purpose == LAB_CHECK) {
        printf("%zu %s, %zu failed, %zu skipped\n", counts[LAB_PASSED], outcome_name(report, LAB_PASSED),
               counts[LAB_FAILED], counts[LAB_SKIPPED]);
    } else if (report->by_host) {
        puts("* by the host's clock");
    }
    if (status != WGF_OK) return status;
    status = cli_baseline_end(report->baseline, error);
    if (counts[LAB_FAILED] > 0) {
        return wgf_fail(error, WGF_FAILED, "%zu of %zu cases failed", counts[LAB_FAILED], count_all(report));
    }
    if (counts[LAB_PASSED] == 0) cli_message("nothing was checked: every case was skipped");
    return status;
}
