// The order in which cases are tuned, and their shares of the budget.
#ifndef WGF_LAB_TUNE_RANKING_H
#define WGF_LAB_TUNE_RANKING_H

#include "base/arena.h"
#include "lab/case.h"

typedef struct lab_ranked {
    lab_case source;
    double weight;
    size_t number;   // orders those of equal weight
    const char *key; // of its row; NULL if it cannot be tuned
} lab_ranked;

// A weight of 0 becomes one in step with the operator's knobs.
lab_ranked lab_rank(const lab_case *source, double weight, size_t number, const wgf_caps *caps, wgf_arena *arena);

// The first of the items that has the same row as `item`, which may be that one itself.
lab_ranked *lab_first_of_row(lab_ranked *items, lab_ranked *item);
void lab_skip_if_row_is_taken(lab_ranked *items, lab_ranked *item, wgf_arena *arena);

// Sorts the items, heaviest first, and copies them out as a tuner takes them.
void lab_order_ranked(lab_ranked *items, size_t count, lab_case *cases, double *weights);

#endif
