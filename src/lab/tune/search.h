// Which candidates to time, how often, and which of them wins. Pure: the caller does the timing, and keeps the clock.
#ifndef WGF_LAB_TUNE_SEARCH_H
#define WGF_LAB_TUNE_SEARCH_H

#include "lab/tune/forecast.h"

#define LAB_NO_CANDIDATE SIZE_MAX

typedef struct lab_record {
    bool is_proposed, is_suggested, is_confirmed, has_failed;
    uint32_t timings;
    double seconds; // the least of them, since disturbances only add time
} lab_record;

typedef struct lab_search {
    const lab_space *space;
    bool exhaustive;
    lab_record *records; // by candidate
    size_t best;         // or LAB_NO_CANDIDATE
    size_t proposed, timed;
    float *speeds;
    lab_forecast forecast;
} lab_search;

// False if out of memory. Free the search even then.
bool lab_search_init(lab_search *search, const lab_space *space, bool exhaustive);
void lab_search_free(lab_search *search);

// Favours the candidate most like a choice that did well on another shape.
void lab_search_suggest(lab_search *search, const wgf_choice *choice);

// The next candidate to compile, while any number of others are under way: first the default, then the one in use.
// LAB_NO_CANDIDATE if, by the timings so far, none that is left could win.
size_t lab_search_propose(lab_search *search);

// Whether a proposed candidate should be timed, or timed again.
bool lab_search_wants_timing(const lab_search *search, size_t candidate);
void lab_search_record(lab_search *search, size_t candidate, double seconds);
void lab_search_fail(lab_search *search, size_t candidate);

// ---- The finals, in which the leaders and the default are timed in turn, round after round

enum { LAB_MOST_LEADERS = 5, LAB_MOST_FINALISTS = LAB_MOST_LEADERS + 2, LAB_LEAST_ROUNDS = 3, LAB_MOST_ROUNDS = 9 };

// Whether a timed candidate would go to the finals, were they held now.
bool lab_search_is_finalist(const lab_search *search, size_t candidate);

typedef struct lab_finals {
    size_t count; // of finalists. The first is the default
    size_t candidates[LAB_MOST_FINALISTS];
    bool is_out[LAB_MOST_FINALISTS];
    uint32_t timings; // so far, of all of them
    double seconds[LAB_MOST_FINALISTS][LAB_MOST_ROUNDS];
} lab_finals;

// The finalist to time next.
size_t lab_finals_next(const lab_finals *finals);
void lab_finals_record(lab_finals *finals, double seconds);

static inline uint32_t lab_finals_rounds(const lab_finals *finals) {
    return finals->count ? finals->timings / (uint32_t)finals->count : 0;
}

// These need a whole round. A finalist's time is its median. The winner is the fastest of those that are not out, and
// that beat the default by more than the noise; or else the default.
double lab_finals_seconds(const lab_finals *finals, size_t finalist);
size_t lab_finals_winner(const lab_finals *finals);

#endif
