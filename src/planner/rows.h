// The tuned rows of one device: keeping them, finding those for a problem, and writing new ones. See docs/tuning.md.
#ifndef WGF_PLANNER_ROWS_H
#define WGF_PLANNER_ROWS_H

#include "base/arena.h"
#include "kernel/key.h"
#include "planner/select.h"

typedef struct wgf_row {
    const char *signature; // all that must be equal: set-up, operator, options, and the names of the sizes
    uint64_t buckets[WGF_KEY_SIZES];
    const wgf_variant *variant;
    const char *knobs;
    const char *sizes;  // as written
    const char *source; // for explanations
    uint32_t rank;      // of its source; the highest is asked first
} wgf_row;

// Start from {0}, which has no rows.
typedef struct wgf_rows {
    wgf_arena arena;
    wgf_row *items;
    size_t count, capacity;
} wgf_rows;

// Adds the rows in tuning/ that are for this adapter.
wgf_status wgf_rows_add_shipped(wgf_rows *rows, const wgf_adapter *adapter, wgf_error *error);

// Adds the user's rows in a tuning text that are for this adapter. As with wgf_context_add_tuning, a failure is a
// warning: the sound rows were still added.
wgf_status wgf_rows_add(wgf_rows *rows, const wgf_adapter *adapter, const char *text, size_t length, wgf_error *error);

void wgf_rows_free(wgf_rows *rows);

// As wgf_select, but asks the rows first, unless something is forced.
wgf_status wgf_select_tuned(const wgf_problem *problem, const wgf_caps *caps, const wgf_rows *rows, wgf_forced forced,
                            wgf_choice *choice, wgf_text *explanation, wgf_error *error);

// ---- For a tuner

void wgf_key_of(const wgf_problem *problem, wgf_key *key);

// Appends a key as rows have it; without its buckets, that is a row's signature.
void wgf_row_write_kind(wgf_text *text, const wgf_op *op, const wgf_key *key, const wgf_caps *caps, bool with_buckets);

// Appends a row's set-up, operator, options and sizes. Problems for which these are the same share one row.
void wgf_row_write_key(wgf_text *text, const wgf_problem *problem, const wgf_caps *caps);

// Appends a row's line. `note`, such as "1.20x the default", becomes its comment; it may be NULL. A tuning text is
// wgf_profile_write and then such lines: give it to wgf_context_add_tuning, or to cli_save_tuning.
void wgf_row_write(wgf_text *text, const wgf_problem *problem, const wgf_caps *caps, const wgf_choice *choice,
                   bool with_knobs, const char *note);

#endif
