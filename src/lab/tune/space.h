// The choices of variant and knobs that are worth timing for a problem, and why the others are not. Pure.
#ifndef WGF_LAB_TUNE_SPACE_H
#define WGF_LAB_TUNE_SPACE_H

#include "lab/case.h"
#include "planner/select.h"

typedef struct lab_candidate {
    wgf_choice choice;
    bool is_start; // the planner's own setting of a variant, or one in use
    uint64_t scratch_bytes;
    uint64_t workgroups, threads; // of its main launch
    uint64_t digest;              // of all its launches
} lab_candidate;

// How many of a variant's settings one reason dropped.
typedef struct lab_dropped {
    const wgf_variant *variant;
    const char *reason;
    uint64_t count;
} lab_dropped;

typedef struct lab_space {
    lab_candidate *items; // the first is the default: what the planner chooses without rows
    size_t count, capacity;
    lab_dropped *dropped; // variant by variant
    size_t dropped_count, dropped_capacity;
    size_t in_use; // the item that plans get at present
} lab_space;

// What narrows a space. The default and the choice in use are candidates regardless.
typedef struct lab_bounds {
    lab_choice forced;
    const lab_tunable *tunables;
    size_t tunable_count;
    const wgf_choice *in_use; // NULL: the default
} lab_bounds;

// Free the space even after a failure.
wgf_status lab_space_init(lab_space *space, const wgf_problem *problem, const wgf_caps *caps, const lab_bounds *bounds,
                          wgf_error *error);
void lab_space_free(lab_space *space);

// A setting that the variant accepts, at random. It may be one that a tuner would drop, unless for its registers:
// those take minutes to compile. False if none was found.
bool lab_draw_choice(const wgf_problem *problem, const wgf_caps *caps, const wgf_variant *variant, uint64_t seed,
                     wgf_choice *choice);

// `lab_knobs_of(&choice).text` is "name=value,name=value", and lasts to the end of the statement.
typedef struct lab_knobs {
    char text[WGF_MAX_KNOBS * 32];
} lab_knobs;
lab_knobs lab_knobs_of(const wgf_choice *choice);

#endif
