// The engine of tune: finds the fastest choice for each of several cases, within a budget. It opens no files and never
// waits. See docs/tuner.md.
#ifndef WGF_LAB_TUNE_TUNER_H
#define WGF_LAB_TUNE_TUNER_H

#include "lab/trial.h"
#include "lab/tune/search.h"

// What came of one case. All that it points to lasts only for the callback.
typedef struct lab_tuned {
    const lab_case *source;
    lab_outcome outcome;
    wgf_error why;            // unless it passed
    const lab_search *search; // with its space, and all timings; NULL if it never began
    const lab_finals *finals; // this and the rest are set if it passed
    size_t winner;            // among the finalists
    const char *key, *row;    // the row is a line for a tuning text
} lab_tuned;

enum { LAB_MOST_LANES = 8 };

typedef struct lab_tuner_options {
    // Contexts of one adapter, opened alike and forcing nothing. The first one's rows are those in use. More cases run
    // at once with more contexts, since Dawn compiles on only two threads for each.
    wgf_context *const *contexts;
    size_t context_count;
    const lab_case *cases; // tuned in this order, and borrowed
    const double *weights; // each case's share of the budget; NULL for equal ones
    size_t case_count;
    lab_choice forced; // narrows the spaces of the operators that have such a variant and knobs
    bool exhaustive;
    double budget; // seconds; may be INFINITY
    double grain;  // of a coarse clock: see timer.h
    // What the contexts' limit on submissions is. It is lowered for slow cases, and put back.
    uint64_t submission_limit;
    void (*on_tuned)(const lab_tuned *tuned, void *user); // once for each case
    // A candidate did not compile, or gave a wrong result: a bug of the library, the runtime or the driver.
    void (*on_fault)(const lab_case *source, const wgf_choice *choice, const char *why, void *user);
    void *user;
} lab_tuner_options;

typedef struct lab_tuner_progress {
    size_t cases_done, candidates_timed;
    double seconds;
} lab_tuner_progress;

typedef enum lab_tuner_state {
    LAB_TUNER_WORKED, // advance it again at once
    LAB_TUNER_WAITS,  // for the device
    LAB_TUNER_DONE,
} lab_tuner_state;

typedef struct lab_tuner lab_tuner;

// NULL if the host is out of memory.
lab_tuner *lab_tuner_create(const lab_tuner_options *options);

// Does a little work, and calls back with what has ended. Call it after each wgf_poll of all the contexts, until it is
// done.
lab_tuner_state lab_tuner_advance(lab_tuner *tuner);

// Ends the budget now. The cases under way still hold short finals, and so keep what they have found.
void lab_tuner_stop(lab_tuner *tuner);

lab_tuner_progress lab_tuner_progress_of(const lab_tuner *tuner);

// Only once it is done.
void lab_tuner_release(lab_tuner *tuner);

// What narrows a case's space: its own choice, or else what is `forced` if its operator has that; and its tunables.
lab_bounds lab_bounds_of(const lab_case *source, const wgf_op *op, lab_choice forced);

#endif
