// The tuning of one case: a search, then finals, then a check of the winner. The tuner says when it may compile, and
// when it has the GPU.
#ifndef WGF_LAB_TUNE_CONTEST_H
#define WGF_LAB_TUNE_CONTEST_H

#include "lab/tune/track.h"
#include "lab/tune/tuner.h"

enum { LAB_MOST_UNDER_WAY = 8, LAB_MOST_RUNNERS = LAB_MOST_UNDER_WAY + LAB_MOST_FINALISTS };

typedef enum lab_phase { LAB_SEARCHING, LAB_IN_FINALS, LAB_CHECKING, LAB_OVER } lab_phase;

typedef struct lab_contest {
    const lab_tuner_options *options;
    lab_tuned result;
    lab_phase phase;
    bool is_exhausted; // nothing was left to propose, and nothing has been timed since
    lab_track track;
    lab_space space;
    lab_search search;
    lab_finals finals;
    lab_runner runners[LAB_MOST_RUNNERS]; // the first is the default's
    lab_runner *running;                  // the one that has the GPU
    bool is_warming;                      // that run does not count
    double warming_seconds;               // of a run of the default
    double flops;
    uint64_t submission_limit;
    double latency; // from entering a candidate to its first timing, for the latest; the tuner resets it to 0
    wgf_text key, row;
} lab_contest;

// Start from {0}. After a failure it is over. It is skipped if its runs might not fit in `seconds`.
void lab_contest_init(lab_contest *contest, wgf_context *context, const lab_case *source,
                      const lab_tuner_options *options, double seconds);
void lab_contest_free(lab_contest *contest);

// Candidates that are compiling or waiting for a timing; and the device memory that it holds.
size_t lab_contest_under_way(const lab_contest *contest);
uint64_t lab_contest_bytes(const lab_contest *contest);

// Starts compiling the next candidate. False if there is none.
bool lab_contest_enter(lab_contest *contest);

// Each gives the GPU work, and says whether it did: the next timing or check, or runs that only keep its clocks up.
bool lab_contest_run(lab_contest *contest);
bool lab_contest_warm(lab_contest *contest);

// Takes in that work, if it has ended. With `hurry`, the finals end as soon as they can.
bool lab_contest_collect(lab_contest *contest, bool hurry);

// About how long the finals and the check will take.
double lab_contest_closing_seconds(const lab_contest *contest);

// Ends the search, and drops what is still under way. Not while it has the GPU.
void lab_contest_close(lab_contest *contest);

#endif
