// What `wgflash tune` prints: the candidates of --list, progress, and each case's result.
#include "base/sizes.h"
#include "lab/tune/track.h"
#include "report.h"
#include "tune.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static json_t *json_of_choice(const wgf_choice *choice) {
    return json_pack("{ss ss}", "variant", choice->variant->name, "knobs", lab_knobs_of(choice).text);
}

static json_t *json_of_case(const lab_case *source, const char *message) {
    return json_pack("{so so so}", "name", cli_json_string(source->name), "op", cli_json_string(source->op), "message",
                     cli_json_string(message));
}

static void open_json(const char *device) {
    fputs("{\"device\": ", stdout);
    cli_print_json(cli_json_string(device));
    fputs(", \"cases\": [\n", stdout);
}

static void print_json_line(json_t *row, bool is_first) {
    fputs(is_first ? "  " : ", ", stdout);
    cli_print_json(row);
    putchar('\n');
}

// ---- --list

static json_t *json_of_space(const lab_case *source, const lab_space *space, const char *why) {
    json_t *row = json_of_case(source, why), *candidates = json_array(), *dropped = json_array();
    for (size_t i = 0; i < space->count; i++)
        json_array_append_new(candidates, json_of_choice(&space->items[i].choice));
    for (const lab_dropped *d = space->dropped; d && d < space->dropped + space->dropped_count; d++) {
        json_array_append_new(dropped, json_pack("{ss ss sI}", "variant", d->variant->name, "reason", d->reason,
                                                 "count", (json_int_t)d->count));
    }
    json_object_set_new(row, "candidates", candidates);
    json_object_set_new(row, "dropped", dropped);
    return row;
}

static void print_space(const lab_case *source, const lab_space *space, const char *why) {
    if (space->count == 0) {
        printf("%s: skipped: %s\n", source->name, why);
        return;
    }
    printf("%s: %zu candidate%s\n", source->name, space->count, space->count == 1 ? "" : "s");
    for (size_t i = 0; i < space->count; i++) {
        const wgf_choice *choice = &space->items[i].choice;
        printf("  %s %s%s%s\n", choice->variant->name, lab_knobs_of(choice).text, i == 0 ? "  (the default)" : "",
               i > 0 && i == space->in_use ? "  (in use)" : "");
    }
    for (const lab_dropped *d = space->dropped; d && d < space->dropped + space->dropped_count; d++)
        printf("  dropped %7" PRIu64 " of %s: %s\n", d->count, d->variant->name, d->reason);
}

static wgf_status find_space(const cli_tune_job *job, const cli_target *target, const lab_call *call, lab_space *space,
                             wgf_error *error) {
    wgf_choice in_use;
    wgf_text explanation = {0};
    wgf_status status = wgf_select_tuned(&call->problem, &target->profile.caps, &target->rows, (wgf_forced){0}, &in_use,
                                         &explanation, error);
    wgf_text_free(&explanation);
    WGF_TRY(status);
    lab_bounds bounds = lab_bounds_of(call->source, call->problem.op, job->forced);
    bounds.in_use = &in_use;
    return lab_space_init(space, &call->problem, &target->profile.caps, &bounds, error);
}

wgf_status cli_tune_list(cli_tune_job *job, const cli_target *target, wgf_error *error) {
    if (job->json) open_json(target->profile.adapter.name);
    wgf_status status = WGF_OK;
    for (const lab_case *source = job->cases.items; source < job->cases.items + job->cases.count; source++) {
        lab_call call;
        lab_space space = {0};
        status = lab_tunable_call_init(&call, source, error);
        if (status == WGF_OK) status = find_space(job, target, &call, &space, error);
        const char *why = status == WGF_OK ? "" : error->message;
        if (status == WGF_UNSUPPORTED) status = WGF_OK;
        if (status == WGF_OK && job->json)
            print_json_line(json_of_space(source, &space, why), source == job->cases.items);
        if (status == WGF_OK && !job->json) print_space(source, &space, why);
        lab_space_free(&space);
        lab_call_free(&call);
        if (status != WGF_OK) break;
    }
    if (job->json) puts("]}");
    return status;
}

// ---- Progress

static void clear_progress(cli_tune_job *job) {
    if (job->shows_progress) fputs("\r\033[K", stderr);
    job->shows_progress = false;
}

// On a terminal it is one line that changes; in a log, a line now and then.
void cli_tune_show_progress(cli_tune_job *job, lab_tuner_progress progress) {
    if (progress.seconds < job->progress_at) return;
    clear_progress(job);
    job->shows_progress = isatty(STDERR_FILENO);
    job->progress_at = progress.seconds + (job->shows_progress ? 0.25 : 10);
    fprintf(stderr, "%.0f s: %zu of %zu cases done, %zu candidates timed%s", progress.seconds, progress.cases_done,
            job->cases.count, progress.candidates_timed, job->shows_progress ? "" : "\n");
}

// ---- Results

void cli_tune_begin_report(cli_tune_job *job) {
    const wgf_device_info *info = wgf_context_info(job->contexts[0]);
    job->progress_at = 1;
    if (job->json) {
        open_json(info->adapter->name);
        return;
    }
    job->name_width = (int)strlen("case");
    for (size_t i = 0; i < job->cases.count; i++)
        job->name_width = (int)wgf_max((uint64_t)job->name_width, wgf_min(strlen(job->cases.items[i].name), 64));
    cli_print_device(info);
    printf("%-*s  %11s  %11s  %11s  %6s  %s\n", job->name_width, "case", "timed", "default us", "tuned us", "gain",
           "choice");
}

static double gain_of(const lab_tuned *tuned) {
    return lab_finals_seconds(tuned->finals, 0) / lab_finals_seconds(tuned->finals, tuned->winner);
}

static json_t *json_of_finalist(const lab_tuned *tuned, size_t finalist) {
    json_t *item = json_of_choice(&tuned->search->space->items[tuned->finals->candidates[finalist]].choice);
    json_object_set_new(item, "us", json_real(lab_finals_seconds(tuned->finals, finalist) * 1e6));
    return item;
}

static json_t *json_of_timings(const lab_search *search) {
    json_t *list = json_array();
    for (size_t i = 0; i < search->space->count; i++) {
        const lab_record *record = &search->records[i];
        if (!record->timings && !record->has_failed) continue;
        json_t *item = json_of_choice(&search->space->items[i].choice);
        json_object_set_new(item, "us", record->has_failed ? json_null() : json_real(record->seconds * 1e6));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *json_of_result(const lab_tuned *tuned) {
    json_t *row = json_of_case(tuned->source, tuned->why.message);
    json_object_set_new(row, "status", json_string(cli_outcome_names[tuned->outcome]));
    for (size_t i = 0; tuned->outcome == LAB_PASSED && i < tuned->finals->count; i++) {
        if (i == 0) json_object_set_new(row, "default", json_of_finalist(tuned, i));
        if (tuned->finals->candidates[i] == tuned->search->space->in_use)
            json_object_set_new(row, "before", json_of_finalist(tuned, i));
        if (i != tuned->winner) continue;
        json_object_set_new(row, "tuned", json_of_finalist(tuned, i));
        json_object_set_new(row, "gain", json_real(gain_of(tuned)));
        json_object_set_new(row, "key", json_string(tuned->key));
    }
    if (!tuned->search) return row;
    json_object_set_new(row, "space", json_integer((json_int_t)tuned->search->space->count));
    json_object_set_new(row, "candidates", json_of_timings(tuned->search));
    return row;
}

static void print_result(const cli_tune_job *job, const lab_tuned *tuned) {
    printf("%-*s  ", job->name_width, tuned->source->name);
    if (tuned->outcome != LAB_PASSED) {
        printf("%s: %s\n", tuned->outcome == LAB_FAILED ? "FAILED" : "skipped", tuned->why.message);
        return;
    }
    const lab_space *space = tuned->search->space;
    const wgf_choice *choice = &space->items[tuned->finals->candidates[tuned->winner]].choice;
    printf("%5zu/%-5zu  %11.1f  %11.1f  %5.2fx  %s %s\n", tuned->search->timed, space->count,
           lab_finals_seconds(tuned->finals, 0) * 1e6, lab_finals_seconds(tuned->finals, tuned->winner) * 1e6,
           gain_of(tuned), choice->variant->name, tuned->winner ? lab_knobs_of(choice).text : "(the default)");
}

void cli_tune_report_case(cli_tune_job *job, const lab_tuned *tuned) {
    clear_progress(job);
    if (job->json) {
        size_t before = job->counts[LAB_PASSED] + job->counts[LAB_FAILED] + job->counts[LAB_SKIPPED];
        print_json_line(json_of_result(tuned), before == 0);
    } else {
        print_result(job, tuned);
    }
    job->counts[tuned->outcome]++;
    if (tuned->outcome == LAB_PASSED) job->log_gains += log(gain_of(tuned));
}

void cli_tune_report_fault(const lab_case *source, const wgf_choice *choice, const char *why, void *job) {
    clear_progress(job);
    ((cli_tune_job *)job)->faults++;
    cli_message("BUG, please report it: %s with --variant %s --set %s: %s", source->name, choice->variant->name,
                lab_knobs_of(choice).text, why);
}

void cli_tune_end_report(cli_tune_job *job, lab_tuner_progress progress) {
    clear_progress(job);
    size_t tuned = job->counts[LAB_PASSED];
    double gain = tuned ? exp(job->log_gains / (double)tuned) : 1;
    bool is_saved = tuned && job->save_failure.status == WGF_OK;
    if (job->json) {
        printf("], \"gain\": %.4f, \"seconds\": %.1f, \"faults\": %zu, \"output\": ", gain, progress.seconds,
               job->faults);
        cli_print_json(is_saved ? cli_json_string(job->path) : json_null());
        puts("}");
        return;
    }
    printf("Tuned %zu of %zu cases in %.0f s", tuned, job->cases.count, progress.seconds);
    if (tuned) printf(": %.2fx the defaults' speed (geometric mean)", gain);
    printf(".\n");
    if (is_saved) printf("The rows are in %s\n", job->path);
}
