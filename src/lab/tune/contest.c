#include "lab/tune/contest.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "kernel/caps.h"
#include "lab/op.h"
#include "planner/rows.h"

#include <stdio.h>

// Seconds.
static const double search_batch = 0.002, finals_batch = 0.005, warming_batch = 0.01;

// A candidate may be fifty times slower than the default, and a desktop's watchdog allows a submission two seconds.
static const double longest_submission = 0.025;

static const wgf_caps *caps_of(const lab_contest *c) {
    return wgf_context_info(c->track.context)->caps;
}

// Ends it without a winner: as skipped for WGF_UNSUPPORTED, else as failed. Not while it has the GPU.
static void abandon(lab_contest *c, wgf_status status, const char *why) {
    c->phase = LAB_OVER;
    c->result.outcome = status == WGF_UNSUPPORTED ? LAB_SKIPPED : LAB_FAILED;
    wgf_error_set(&c->result.why, status, "%s", why);
}

// A run cannot be called back, so the budget is kept by not starting one that might outlast it.
static wgf_status check_size(const lab_contest *c, double seconds, wgf_error *error) {
    const double least_runs = 10, slow_flops = wgf_is_software(caps_of(c)) ? 1e9 : 1e12;
    if (least_runs * c->flops / slow_flops <= seconds) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "its %.3g GFLOP are too many for what is left of the budget",
                    c->flops / 1e9);
}

static wgf_status prepare(lab_contest *c, wgf_context *context, double seconds, wgf_error *error) {
    const wgf_problem *problem = &c->track.call.problem;
    WGF_TRY(lab_track_init(&c->track, context, c->result.source, error));
    c->flops = c->track.call.op->count(&c->track.inputs).flops;
    WGF_TRY(check_size(c, seconds, error));
    wgf_choice in_use;
    WGF_TRY(lab_find_choice(c->options->contexts[0], &c->track.call, &in_use, error));
    lab_bounds bounds = lab_bounds_of(c->result.source, problem->op, c->options->forced);
    bounds.in_use = &in_use;
    WGF_TRY(lab_space_init(&c->space, problem, caps_of(c), &bounds, error));
    if (c->space.count == 1) return wgf_fail(error, WGF_UNSUPPORTED, "the default is its only candidate");
    if (!lab_search_init(&c->search, &c->space, c->options->exhaustive)) return wgf_fail_memory(error);
    c->result.search = &c->search;
    return lab_track_upload(&c->track, error);
}

void lab_contest_init(lab_contest *c, wgf_context *context, const lab_case *source, const lab_tuner_options *options,
                      double seconds) {
    c->options = options;
    c->result.source = source;
    c->submission_limit = options->submission_limit;
    wgf_error error = {0};
    wgf_status status = prepare(c, context, seconds, &error);
    if (status != WGF_OK) abandon(c, status, error.message);
}

static void release_runners(lab_contest *c) {
    for (size_t i = 0; i < LAB_MOST_RUNNERS; i++)
        lab_runner_release(&c->runners[i]);
}

void lab_contest_free(lab_contest *c) {
    release_runners(c);
    lab_search_free(&c->search);
    lab_space_free(&c->space);
    lab_track_free(&c->track);
    wgf_text_free(&c->key);
    wgf_text_free(&c->row);
}

// ---- Runners

static bool is_under_way(const lab_contest *c, const lab_runner *runner) {
    return runner->is_used && c->phase == LAB_SEARCHING && lab_search_wants_timing(&c->search, runner->candidate);
}

size_t lab_contest_under_way(const lab_contest *c) {
    size_t count = 0;
    for (size_t i = 0; i < LAB_MOST_RUNNERS; i++)
        count += is_under_way(c, &c->runners[i]);
    return count;
}

uint64_t lab_contest_bytes(const lab_contest *c) {
    uint64_t bytes = c->track.stage.set_count * c->track.layout.bytes;
    for (const lab_runner *runner = c->runners; runner < c->runners + LAB_MOST_RUNNERS; runner++)
        bytes += runner->is_used ? c->space.items[runner->candidate].scratch_bytes : 0;
    return bytes;
}

bool lab_contest_enter(lab_contest *c) {
    lab_runner *runner = c->runners;
    while (runner < c->runners + LAB_MOST_RUNNERS && runner->is_used)
        runner++;
    if (runner == c->runners + LAB_MOST_RUNNERS) return false;
    size_t candidate = lab_search_propose(&c->search);
    c->is_exhausted = candidate == LAB_NO_CANDIDATE;
    if (c->is_exhausted) return false;
    runner->candidate = candidate;
    wgf_context_limit_submissions(c->track.context, c->submission_limit);
    lab_track_enter(&c->track, runner, &c->space.items[candidate].choice);
    wgf_context_limit_submissions(c->track.context, c->options->submission_limit);
    // All candidates must be timed by one clock.
    if (candidate == 0) c->track.stage.keeps_parts = wgf_list_parts(runner->list) > 1;
    return true;
}

static void release_losers(lab_contest *c, bool spares_under_way) {
    for (lab_runner *runner = c->runners; runner < c->runners + LAB_MOST_RUNNERS; runner++) {
        if (!runner->is_used || (spares_under_way && is_under_way(c, runner))) continue;
        if (!lab_search_is_finalist(&c->search, runner->candidate)) lab_runner_release(runner);
    }
}

static void disqualify(lab_contest *c, lab_runner *runner, const wgf_error *why) {
    bool is_fault =
        why->status != WGF_UNSUPPORTED && why->status != WGF_OUT_OF_MEMORY && why->status != WGF_DEVICE_LOST;
    if (is_fault)
        c->options->on_fault(c->result.source, &c->space.items[runner->candidate].choice, why->message,
                             c->options->user);
    lab_search_fail(&c->search, runner->candidate);
    if (runner->candidate == 0 || why->status == WGF_DEVICE_LOST || c->phase == LAB_IN_FINALS)
        abandon(c, why->status, why->message);
    lab_runner_release(runner);
}

static lab_runner *runner_of(lab_contest *c, size_t finalist) {
    lab_runner *runner = c->runners;
    while (!runner->is_used || runner->candidate != c->finals.candidates[finalist])
        runner++;
    return runner;
}

// ---- Giving the GPU work

static double known_seconds(const lab_contest *c, size_t candidate) {
    if (!c->search.records[candidate].timings) candidate = c->search.best;
    return candidate == LAB_NO_CANDIDATE ? c->warming_seconds : c->search.records[candidate].seconds;
}

static bool start_timing(lab_contest *c, lab_runner *runner, double batch, bool is_warming) {
    // A software adapter compiles a shader in its first run.
    bool compiles = !runner->has_run && wgf_is_software(caps_of(c));
    c->running = runner;
    c->is_warming = is_warming || compiles;
    batch = fmax(batch, LAB_GRAINS_A_BATCH * c->options->grain);
    lab_track_time(&c->track, runner, batch, compiles ? 0 : known_seconds(c, runner->candidate));
    return true;
}

// The one that has waited longest, so that one disturbance seldom spoils two timings of a candidate. The default comes
// first, since it shows how long a run takes.
static lab_runner *next_to_time(lab_contest *c) {
    lab_runner *next = NULL;
    size_t count = c->search.records[0].timings ? LAB_MOST_RUNNERS : 1;
    for (lab_runner *runner = c->runners; runner < c->runners + count && c->phase == LAB_SEARCHING; runner++) {
        if (!is_under_way(c, runner) || runner->compiled.pending) continue;
        if (runner->compiled.failure.status != WGF_OK) {
            disqualify(c, runner, &runner->compiled.failure);
        } else if (!next || runner->waits_since < next->waits_since) {
            next = runner;
        }
    }
    return c->phase == LAB_SEARCHING ? next : NULL;
}

bool lab_contest_run(lab_contest *c) {
    if (c->phase == LAB_IN_FINALS)
        return start_timing(c, runner_of(c, lab_finals_next(&c->finals)), finals_batch, false);
    if (c->phase == LAB_CHECKING) {
        c->result.winner = lab_finals_winner(&c->finals);
        c->running = runner_of(c, c->result.winner);
        c->is_warming = false;
        lab_track_check(&c->track, c->running);
        return true;
    }
    lab_runner *next = c->phase == LAB_SEARCHING ? next_to_time(c) : NULL;
    return next && start_timing(c, next, search_batch, false);
}

bool lab_contest_warm(lab_contest *c) {
    lab_runner *usual = c->runners;
    bool is_ready = usual->is_used && !usual->compiled.pending && usual->compiled.failure.status == WGF_OK;
    return c->phase != LAB_OVER && is_ready && start_timing(c, usual, warming_batch, true);
}

// ---- Taking it in

// If the default is slow, starts again with every candidate cut into short submissions.
static void spare_watchdog(lab_contest *c) {
    double seconds = c->search.records[0].seconds;
    if (wgf_is_software(caps_of(c)) || seconds < 2 * longest_submission) return;
    uint64_t limit = (uint64_t)(c->flops * longest_submission / seconds);
    bool is_cut_enough = c->submission_limit != c->options->submission_limit ||
                         (c->submission_limit && c->submission_limit <= 2 * limit);
    if (limit == 0 || is_cut_enough) return;
    c->submission_limit = limit;
    c->is_exhausted = false;
    release_runners(c);
    lab_search_free(&c->search);
    if (!lab_search_init(&c->search, &c->space, c->options->exhaustive)) {
        c->result.search = NULL;
        abandon(c, WGF_OUT_OF_MEMORY, "the host is out of memory");
    }
}

static void collect_timing(lab_contest *c, const lab_runner *runner) {
    size_t candidate = runner->candidate;
    if (!c->search.records[candidate].timings) c->latency = wgf_now() - runner->entered;
    lab_search_record(&c->search, candidate, lab_track_seconds(&c->track));
    c->is_exhausted = false;
    release_losers(c, true);
    if (candidate == 0 && c->search.records[0].timings == 2) spare_watchdog(c);
}

static void crown(lab_contest *c) {
    const wgf_problem *problem = &c->track.call.problem;
    size_t winner = c->result.winner;
    char note[128];
    snprintf(note, sizeof note, "%.2fx the default",
             lab_finals_seconds(&c->finals, 0) / lab_finals_seconds(&c->finals, winner));
    wgf_row_write_key(&c->key, problem, caps_of(c));
    // If the planner's rule has won, nearby shapes are better served by that rule than by what it gave here.
    wgf_row_write(&c->row, problem, caps_of(c), &c->space.items[c->finals.candidates[winner]].choice, winner != 0,
                  winner ? note : "the default");
    c->phase = LAB_OVER;
    c->result.finals = &c->finals;
    c->result.key = c->key.data;
    c->result.row = c->row.data;
    if (c->key.failed || c->row.failed) abandon(c, WGF_OUT_OF_MEMORY, "the host is out of memory");
}

bool lab_contest_collect(lab_contest *c, bool hurry) {
    if (c->track.work.pending) return false;
    lab_runner *runner = c->running;
    c->running = NULL;
    runner->has_run = true;
    runner->waits_since = wgf_now();
    wgf_error *failure = &c->track.work.failure;
    bool was_check = c->phase == LAB_CHECKING && !c->is_warming;
    if (was_check && failure->status == WGF_OK) failure->status = lab_verify(&c->track.verifier, failure);
    if (failure->status != WGF_OK) {
        c->finals.is_out[c->result.winner] |= was_check;
        disqualify(c, runner, failure);
    } else if (was_check) {
        crown(c);
    } else if (c->is_warming) {
        if (runner->candidate == 0 && !wgf_is_software(caps_of(c))) c->warming_seconds = lab_track_seconds(&c->track);
    } else if (c->phase == LAB_SEARCHING) {
        collect_timing(c, runner);
    } else {
        lab_finals_record(&c->finals, lab_track_seconds(&c->track));
        bool is_brief = hurry || c->finals.count == 1;
        if (lab_finals_rounds(&c->finals) >= (is_brief ? LAB_LEAST_ROUNDS : LAB_MOST_ROUNDS)) c->phase = LAB_CHECKING;
    }
    return true;
}

// ---- Closing

double lab_contest_closing_seconds(const lab_contest *c) {
    const double check = 0.2, between_batches = 0.002;
    double least = fmax(finals_batch, LAB_GRAINS_A_BATCH * c->options->grain);
    double batch = fmax(known_seconds(c, 0) * c->track.stage.set_count, least) + between_batches;
    return check + LAB_MOST_ROUNDS * LAB_MOST_LEADERS * batch;
}

void lab_contest_close(lab_contest *c) {
    release_losers(c, false);
    for (const lab_runner *runner = c->runners; runner < c->runners + LAB_MOST_RUNNERS; runner++) {
        if (runner->is_used) c->finals.candidates[c->finals.count++] = runner->candidate;
    }
    c->phase = LAB_IN_FINALS;
    // A row is worth nothing if no rival was timed, and must not replace one that had no chance to defend itself.
    const lab_record *records = c->search.records, *in_use = &records[c->space.in_use];
    if (c->search.timed < 2 || !records[0].timings || !(in_use->timings || in_use->has_failed))
        abandon(c, WGF_UNSUPPORTED, "time ran out before two candidates were timed");
}
