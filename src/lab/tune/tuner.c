// Shares out time, the host's compilers and the GPU among a few contests at once. So one case's candidates compile
// while another's are timed, and each search gets timings back before it must propose much more.
#include "lab/tune/tuner.h"

#include "base/clock.h"
#include "base/sizes.h"
#include "kernel/caps.h"
#include "lab/tune/contest.h"

#include <float.h>
#include <string.h>

enum { FIRST_WINDOW = 4, WINNERS_A_CASE = 2 };

typedef struct lane {
    lab_contest *contest; // NULL if the lane is free
    size_t number;        // of its case
    double deadline;
    size_t window; // how many candidates may be under way
    size_t leader; // as last told to the other lanes
} lane;

struct lab_tuner {
    lab_tuner_options options;
    bool is_software;
    size_t lane_count, usable_lanes; // as many as the memory has lately had room for
    uint64_t most_bytes;             // on the device; past this, nothing more is started
    lane lanes[LAB_MOST_LANES];
    lane *on_gpu; // one at a time, so that no timing disturbs another
    size_t turn, next_case;
    lab_tuner_progress progress;
    double started, deadline;
    double latency; // from entering a candidate to its first timing, of late
    double last_busy, warm_at;
    wgf_choice winners[]; // WINNERS_A_CASE for each case; no variant where there is none
};

lab_bounds lab_bounds_of(const lab_case *source, const wgf_op *op, lab_choice forced) {
    lab_bounds bounds = {source->choice, source->tunables, source->tunable_count, NULL};
    wgf_error ignored;
    if (!bounds.forced.variant && wgf_forced_check(op, (wgf_forced){forced.variant, NULL}, &ignored) == WGF_OK)
        bounds.forced.variant = forced.variant;
    if (!bounds.forced.knobs &&
        wgf_forced_check(op, (wgf_forced){bounds.forced.variant, forced.knobs}, &ignored) == WGF_OK)
        bounds.forced.knobs = forced.knobs;
    return bounds;
}

lab_tuner *lab_tuner_create(const lab_tuner_options *options) {
    lab_tuner *t = calloc(1, sizeof *t + options->case_count * WINNERS_A_CASE * sizeof(wgf_choice));
    if (!t) return NULL;
    const wgf_caps *caps = wgf_context_info(options->contexts[0])->caps;
    t->options = *options;
    // A software adapter runs on the cores that would compile.
    t->is_software = wgf_is_software(caps);
    t->lane_count = t->is_software ? 1 : wgf_min(wgf_max(options->context_count, 2), LAB_MOST_LANES);
    t->usable_lanes = t->lane_count;
    t->most_bytes = (caps->kind == WGF_ADAPTER_DISCRETE ? wgf_max(t->lane_count, 3) : 1) * (UINT64_C(512) << 20);
    t->started = wgf_now();
    t->deadline = t->started + options->budget;
    return t;
}

void lab_tuner_release(lab_tuner *t) {
    free(t);
}

void lab_tuner_stop(lab_tuner *t) {
    t->deadline = fmin(t->deadline, wgf_now());
}

lab_tuner_progress lab_tuner_progress_of(const lab_tuner *t) {
    lab_tuner_progress progress = t->progress;
    progress.seconds = wgf_now() - t->started;
    return progress;
}

static bool is_searching(const lane *l) {
    return l->contest && l->contest->phase == LAB_SEARCHING;
}

static uint64_t bytes_held(const lab_tuner *t) {
    uint64_t bytes = 0;
    for (const lane *l = t->lanes; l < t->lanes + t->lane_count; l++)
        bytes += l->contest ? lab_contest_bytes(l->contest) : 0;
    return bytes;
}

// ---- Opening and closing contests

static double weight_of(const lab_tuner *t, size_t number) {
    return t->options.weights ? t->options.weights[number] : 1;
}

// The next case's part of the time that the lanes have left and have not given away.
static double next_share(const lab_tuner *t, double left) {
    if (t->options.exhaustive) return left;
    double waiting = DBL_MIN, free_seconds = left * (double)t->usable_lanes;
    for (size_t number = t->next_case; number < t->options.case_count; number++)
        waiting += weight_of(t, number);
    for (const lane *l = t->lanes; l < t->lanes + t->lane_count; l++)
        free_seconds -= l->contest ? fmax(l->deadline - wgf_now(), 0) : 0;
    double share = free_seconds * weight_of(t, t->next_case) / waiting;
    // With less than this no case would gain, so the last ones go without.
    return fmin(left, fmax(share, 2 + 4 * t->latency));
}

static void report(lab_tuner *t, const lab_tuned *tuned) {
    t->progress.cases_done++;
    t->options.on_tuned(tuned, t->options.user);
}

static void open_next(lab_tuner *t, lane *l) {
    double left = t->deadline - wgf_now(), deadline = wgf_now() + next_share(t, left);
    lab_tuned unreached = {.source = &t->options.cases[t->next_case], .outcome = LAB_SKIPPED};
    wgf_error_set(&unreached.why, WGF_UNSUPPORTED, "time ran out before its turn");
    bool has_time = left > 2 * t->latency;
    *l = (lane){has_time ? calloc(1, sizeof *l->contest) : NULL, t->next_case++, deadline,
                t->is_software ? 1 : FIRST_WINDOW, 0};
    if (!l->contest) {
        if (has_time) wgf_error_set(&unreached.why, WGF_OUT_OF_MEMORY, "the host is out of memory");
        report(t, &unreached);
        return;
    }
    wgf_context *context = t->options.contexts[(size_t)(l - t->lanes) % t->options.context_count];
    lab_contest_init(l->contest, context, unreached.source, &t->options, left);
    for (size_t i = 0; is_searching(l) && i < t->options.case_count * WINNERS_A_CASE; i++)
        lab_search_suggest(&l->contest->search, &t->winners[i]);
}

static void retire(lab_tuner *t, lane *l) {
    const lab_contest *c = l->contest;
    if (c->result.outcome == LAB_PASSED) {
        wgf_choice *winners = &t->winners[l->number * WINNERS_A_CASE];
        winners[0] = c->space.items[c->finals.candidates[c->result.winner]].choice;
        winners[1] = c->space.items[c->search.best].choice;
    }
    if (c->result.why.status == WGF_DEVICE_LOST) lab_tuner_stop(t);
    report(t, &c->result);
    lab_contest_free(l->contest);
    free(l->contest);
    l->contest = NULL;
}

// Every lane's finals must fit before the budget ends, but they may not take most of it.
static double end_of_searches(const lab_tuner *t) {
    double closing = 0;
    for (const lane *other = t->lanes; other < t->lanes + t->lane_count; other++)
        closing += is_searching(other) ? lab_contest_closing_seconds(other->contest) : 0;
    return t->deadline - fmin(closing, t->options.budget / 3);
}

// Until the budget ends, a contest may overrun its share to time the default and one rival.
static bool may_enter(const lab_tuner *t, const lane *l) {
    const lab_contest *c = l->contest;
    bool has_rival = c->search.proposed > 1;
    return !c->is_exhausted && wgf_now() + t->latency < fmin(has_rival ? l->deadline : INFINITY, end_of_searches(t));
}

// What is compiling when a lane's share ends is waited for, since the other lanes lose nothing by it.
static void close_if_due(lab_tuner *t, lane *l) {
    bool is_late = wgf_now() >= end_of_searches(t);
    if (is_late || (lab_contest_under_way(l->contest) == 0 && !may_enter(t, l))) lab_contest_close(l->contest);
}

static bool tend_lanes(lab_tuner *t) {
    for (lane *l = t->lanes; l < t->lanes + t->lane_count; l++) {
        if (l == t->on_gpu) continue;
        if (is_searching(l)) close_if_due(t, l);
        if (l->contest && l->contest->phase == LAB_OVER) retire(t, l);
        // Uploading would be counted in a timing by the host's clock.
        if (l->contest || t->on_gpu || t->next_case == t->options.case_count) continue;
        size_t busy = 0;
        for (const lane *other = t->lanes; other < t->lanes + t->lane_count; other++)
            busy += other->contest != NULL;
        bool is_full = bytes_held(t) > t->most_bytes * 3 / 4;
        t->usable_lanes = is_full ? busy : wgf_max(t->usable_lanes, busy + 1);
        if (is_full) continue;
        open_next(t, l);
        return true;
    }
    return false;
}

// ---- Compiling

static bool enter_a_candidate(lab_tuner *t) {
    lane *neediest = NULL;
    size_t under_way = 0, fewest = SIZE_MAX;
    for (lane *l = t->lanes; l < t->lanes + t->lane_count; l++) {
        size_t own = is_searching(l) ? lab_contest_under_way(l->contest) : 0;
        under_way += own;
        if (!is_searching(l) || own >= fewest || own >= l->window || !may_enter(t, l)) continue;
        neediest = l;
        fewest = own;
    }
    if (!neediest || (under_way > 0 && bytes_held(t) > t->most_bytes)) return false;
    return lab_contest_enter(neediest->contest);
}

// Past what keeps the compilers busy, a wider window only makes candidates wait, and the search go by older timings.
static void note_latency(lab_tuner *t, lane *l, double latency) {
    t->progress.candidates_timed++;
    t->latency = t->latency > 0 ? 0.8 * t->latency + 0.2 * latency : latency;
    bool is_slow = latency > fmin(t->options.budget / 8, 2);
    if (!t->is_software) l->window = wgf_max(wgf_min(is_slow ? l->window - 1 : l->window + 1, LAB_MOST_UNDER_WAY), 2);
}

// ---- The GPU

static void share_leader(lab_tuner *t, lane *l) {
    const lab_search *search = &l->contest->search;
    if (!is_searching(l) || search->best == l->leader || search->best == LAB_NO_CANDIDATE) return;
    l->leader = search->best;
    for (lane *other = t->lanes; other < t->lanes + t->lane_count; other++) {
        if (is_searching(other)) lab_search_suggest(&other->contest->search, &search->space->items[l->leader].choice);
    }
}

static bool collect(lab_tuner *t) {
    lane *l = t->on_gpu;
    if (!l || !lab_contest_collect(l->contest, wgf_now() >= t->deadline)) return false;
    t->on_gpu = NULL;
    t->last_busy = l->contest->track.work.arrived;
    if (l->contest->latency > 0) note_latency(t, l, l->contest->latency);
    l->contest->latency = 0;
    share_leader(t, l);
    return true;
}

// Offers the GPU to each lane in turn, but first to one in its finals, whose rounds should follow closely.
static void offer_gpu(lab_tuner *t, bool (*start)(lab_contest *contest)) {
    for (lane *l = t->lanes; l < t->lanes + t->lane_count && !t->on_gpu; l++) {
        if (l->contest && !is_searching(l) && start(l->contest)) t->on_gpu = l;
    }
    for (size_t i = 0; i < t->lane_count && !t->on_gpu; i++) {
        t->turn = t->turn + 1 < t->lane_count ? t->turn + 1 : 0;
        lane *l = &t->lanes[t->turn];
        if (is_searching(l) && start(l->contest)) t->on_gpu = l;
    }
}

// An idle GPU lowers its clocks, and needs up to half a second of work to raise them.
static void use_gpu(lab_tuner *t) {
    const double cools_in = 0.3, warms_in = 0.5;
    double now = wgf_now(), idle = now - t->last_busy;
    if (!t->is_software && idle > cools_in) t->warm_at = now + fmin(idle / 2, warms_in);
    if (now >= t->warm_at || now >= t->deadline) offer_gpu(t, lab_contest_run);
    if (!t->is_software) offer_gpu(t, lab_contest_warm);
    // With no default to warm it, this finds out whether one has failed to compile.
    offer_gpu(t, lab_contest_run);
}

// A timing by the host's clock would count the time that entering a candidate takes.
static bool host_is_timing(const lab_tuner *t) {
    const lab_contest *c = t->on_gpu ? t->on_gpu->contest : NULL;
    if (!c || (c->is_warming && !t->is_software)) return false;
    return t->is_software || !lab_stage_uses_timestamps(&c->track.stage);
}

lab_tuner_state lab_tuner_advance(lab_tuner *t) {
    bool worked = collect(t);
    worked |= tend_lanes(t);
    if (t->progress.cases_done == t->options.case_count) return LAB_TUNER_DONE;
    if (!t->on_gpu) use_gpu(t);
    if (!host_is_timing(t)) worked |= enter_a_candidate(t);
    return worked ? LAB_TUNER_WORKED : LAB_TUNER_WAITS;
}
