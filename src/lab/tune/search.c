#include "lab/tune/search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Times, as multiples of the best. Past the first, even a disturbed timing is unlikely to be that of a winner.
static const double hopeless = 6, contending = 1.15;

// A candidate is timed until another timing is within this factor of its least.
static const double agreeing = 1.1;
enum { MOST_TIMINGS = 4 };

// The least gain over the default that counts.
static const double least_gain = 1.02;

bool lab_search_init(lab_search *search, const lab_space *space, bool exhaustive) {
    *search = (lab_search){.space = space, .exhaustive = exhaustive, .best = LAB_NO_CANDIDATE};
    search->records = calloc(space->count, sizeof *search->records);
    search->speeds = calloc(space->count, sizeof *search->speeds);
    return lab_forecast_init(&search->forecast, space) && search->records && search->speeds;
}

void lab_search_free(lab_search *search) {
    lab_forecast_free(&search->forecast);
    free(search->records);
    free(search->speeds);
}

// ---- Proposing

void lab_search_suggest(lab_search *search, const wgf_choice *choice) {
    size_t nearest = LAB_NO_CANDIDATE;
    double least = INFINITY;
    for (size_t i = 0; i < search->space->count; i++) {
        const wgf_choice *own = &search->space->items[i].choice;
        if (own->variant != choice->variant) continue;
        double factor = 1;
        for (size_t knob = 0; own->variant->knobs[knob].name; knob++) {
            double ratio = (double)own->knobs[knob] / choice->knobs[knob];
            factor *= ratio < 1 ? 1 / ratio : ratio;
        }
        if (factor < least) nearest = i;
        least = fmin(least, factor);
    }
    if (nearest != LAB_NO_CANDIDATE) search->records[nearest].is_suggested = true;
}

static void update_forecast(lab_search *search) {
    for (size_t i = 0; i < search->space->count; i++) {
        const lab_record *record = &search->records[i];
        search->speeds[i] = record->has_failed ? 0 : -1;
        if (record->timings && !record->has_failed)
            search->speeds[i] = (float)(search->records[search->best].seconds / record->seconds);
    }
    lab_forecast_update(&search->forecast, search->speeds);
}

// The candidate whose speed is highest on a hopeful view of the forecast.
static size_t most_promising(lab_search *search) {
    // In standard deviations. Every fourth proposal ventures far, or a variant that starts badly would be given up.
    const float doubt = 4.5F, hope = search->proposed % 4 == 3 ? doubt : 1.2F;
    const float for_suggestion = 0.15F;
    update_forecast(search);
    size_t chosen = LAB_NO_CANDIDATE;
    float highest = -INFINITY;
    for (size_t i = 0; i < search->space->count; i++) {
        if (search->records[i].is_proposed) continue;
        if (search->space->items[i].is_start) return i;
        float mean = search->forecast.mean[i], deviation = sqrtf(search->forecast.variance[i]);
        float score = mean + hope * deviation + (search->records[i].is_suggested ? for_suggestion : 0);
        if (score <= highest || mean + doubt * deviation < 1) continue;
        highest = score;
        chosen = i;
    }
    return chosen;
}

size_t lab_search_propose(lab_search *search) {
    size_t next = 0;
    while (next < search->space->count && search->records[next].is_proposed)
        next++;
    if (next == search->space->count) return LAB_NO_CANDIDATE;
    if (!search->exhaustive) {
        if (next > search->space->in_use) next = most_promising(search);
        if (next == LAB_NO_CANDIDATE) return next;
        lab_forecast_observe(&search->forecast, next);
    }
    search->records[next].is_proposed = true;
    search->proposed++;
    return next;
}

// ---- Timings

static double against_best(const lab_search *search, size_t candidate) {
    return search->records[candidate].seconds / search->records[search->best].seconds;
}

bool lab_search_wants_timing(const lab_search *search, size_t candidate) {
    const lab_record *record = &search->records[candidate];
    if (record->has_failed || record->timings == MOST_TIMINGS) return false;
    if (record->timings == 0) return true;
    double ratio = against_best(search, candidate);
    return record->is_confirmed ? ratio < contending && record->timings == 2 : ratio < hopeless;
}

static void consider_as_best(lab_search *search, size_t candidate) {
    const lab_record *record = &search->records[candidate];
    if (record->has_failed || record->timings == 0) return;
    if (search->best == LAB_NO_CANDIDATE || against_best(search, candidate) < 1) search->best = candidate;
}

void lab_search_record(lab_search *search, size_t candidate, double seconds) {
    lab_record *record = &search->records[candidate];
    search->timed += record->timings == 0;
    if (record->timings && seconds < agreeing * record->seconds)
        record->is_confirmed = record->seconds < agreeing * seconds;
    record->seconds = record->timings++ ? fmin(record->seconds, seconds) : seconds;
    consider_as_best(search, candidate);
}

void lab_search_fail(lab_search *search, size_t candidate) {
    search->records[candidate].has_failed = true;
    search->best = LAB_NO_CANDIDATE;
    for (size_t i = 0; i < search->space->count; i++)
        consider_as_best(search, i);
}

// ---- The finals

bool lab_search_is_finalist(const lab_search *search, size_t candidate) {
    const lab_record *own = &search->records[candidate];
    if (own->has_failed || own->timings == 0) return false;
    if (candidate == 0 || candidate == search->space->in_use) return true;
    if (against_best(search, candidate) >= contending) return false;
    size_t ahead = 0;
    for (const lab_record *other = search->records; other < search->records + search->space->count; other++) {
        bool is_faster = other->seconds < own->seconds || (other->seconds == own->seconds && other < own);
        ahead += other->timings && !other->has_failed && is_faster;
    }
    return ahead < LAB_MOST_LEADERS;
}

// Every other round runs backwards, so that a drifting clock favours nobody.
size_t lab_finals_next(const lab_finals *finals) {
    size_t place = finals->timings % finals->count;
    return lab_finals_rounds(finals) % 2 ? finals->count - 1 - place : place;
}

void lab_finals_record(lab_finals *finals, double seconds) {
    finals->seconds[lab_finals_next(finals)][lab_finals_rounds(finals)] = seconds;
    finals->timings++;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The value that 1 / `divisor` of the rounds lie below.
static double quantile(const lab_finals *finals, const double *values, uint32_t divisor) {
    double sorted[LAB_MOST_ROUNDS];
    memcpy(sorted, values, sizeof sorted);
    qsort(sorted, lab_finals_rounds(finals), sizeof *sorted, ascending);
    return sorted[(lab_finals_rounds(finals) - 1) / divisor];
}

double lab_finals_seconds(const lab_finals *finals, size_t finalist) {
    return quantile(finals, finals->seconds[finalist], 2);
}

// A timing far above the finalist's others says nothing about it.
static double undisturbed(const lab_finals *finals, size_t finalist, uint32_t round) {
    double seconds = finals->seconds[finalist][round], median = lab_finals_seconds(finals, finalist);
    return seconds > 1.75 * median ? median : seconds;
}

// It must be clearly faster in most rounds, and faster at all in three of four.
static bool beats_default(const lab_finals *finals, size_t finalist) {
    double gains[LAB_MOST_ROUNDS] = {0};
    for (uint32_t round = 0; round < lab_finals_rounds(finals); round++)
        gains[round] = undisturbed(finals, 0, round) / undisturbed(finals, finalist, round);
    return quantile(finals, gains, 2) >= least_gain && quantile(finals, gains, 4) > 1;
}

size_t lab_finals_winner(const lab_finals *finals) {
    size_t winner = 0;
    for (size_t i = 1; i < finals->count; i++) {
        if (finals->is_out[i] || !beats_default(finals, i)) continue;
        if (lab_finals_seconds(finals, i) < lab_finals_seconds(finals, winner)) winner = i;
    }
    return winner;
}
