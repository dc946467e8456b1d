// Choosing by rows: that of the problem's own buckets, or else of a shape near enough to want the same choice.
#include "base/sizes.h"
#include "planner/rows.h"

#include <math.h>
#include <string.h>

enum { MOST_CANDIDATES = 4 };

// How far a row reaches, in doublings: along one size, along a summed one, and in parallel work as a whole.
static const double SIZE_REACH = 1, SUMMED_REACH = 2, PARALLEL_REACH = 1.6;

typedef struct candidate {
    const wgf_row *row;
    bool is_exact;
    double distance;
    double parallel, summed; // the problem's, as multiples of the row's
} candidate;

// ---- Finding rows

static double doublings(double a, double b, uint64_t plenty) {
    return fabs(log2(fmin(a, (double)plenty) / fmin(b, (double)plenty)));
}

// False if the row is out of reach.
static bool measure(const wgf_key *key, const wgf_row *row, candidate *c) {
    *c = (candidate){.row = row, .is_exact = true, .summed = 1};
    double own_work = 1, rows_work = 1;
    for (uint32_t i = 0; i < key->size_count; i++) {
        const wgf_key_size *size = &key->sizes[i];
        double own = (double)size->bucket, rows = (double)row->buckets[i];
        double reach = size->role == WGF_SIZE_FIXED ? 0 : size->role == WGF_SIZE_SUMMED ? SUMMED_REACH : SIZE_REACH;
        double apart = doublings(own, rows, size->plenty);
        if (apart > reach) return false;
        c->is_exact &= size->bucket == row->buckets[i];
        // Among rows that are all large enough, the nearest still comes first.
        c->distance += (apart + doublings(own, rows, UINT64_MAX) / 16) / fmax(reach, 1);
        if (size->role == WGF_SIZE_SUMMED) c->summed = own / rows;
        if (size->role != WGF_SIZE_PARALLEL) continue;
        own_work *= own;
        rows_work *= rows;
    }
    double apart = doublings(own_work, rows_work, key->plenty);
    c->distance += apart;
    c->parallel = own_work / rows_work;
    return apart <= PARALLEL_REACH;
}

// Of two rows that are equal, the later one was added to replace the other.
static bool precedes(const candidate *later, const candidate *earlier) {
    if (later->row->rank != earlier->row->rank) return later->row->rank > earlier->row->rank;
    return later->distance <= earlier->distance;
}

// Stores the best few in order. *similar counts the rows of this signature, whatever their sizes.
static size_t find_candidates(const wgf_rows *rows, const wgf_key *key, const char *signature, candidate *best,
                              size_t *similar) {
    size_t count = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (strcmp(rows->items[i].signature, signature) != 0) continue;
        ++*similar;
        candidate c;
        if (!measure(key, &rows->items[i], &c)) continue;
        size_t at = count;
        count = wgf_min(count + 1, MOST_CANDIDATES);
        for (; at > 0 && precedes(&c, &best[at - 1]); at--) {
            if (at < count) best[at] = best[at - 1];
        }
        if (at < count) best[at] = c;
    }
    return count;
}

// ---- Following a row

// A knob that cuts a sum makes up for a lack of parallel work, so another shape needs another value: the one that gives
// as many workgroups as the row had, each with at least half as much to do.
static uint32_t rescale_cuts(const wgf_knob *knob, uint32_t rows_value, uint32_t planners_value, const candidate *c) {
    if (rows_value == 1) return c->parallel < 1 ? planners_value : 1;
    double wanted = rows_value * fmin(1 / c->parallel, 2 * c->summed);
    // Whether it cuts at all must not depend on the sum's length, or a growing sequence would need a new pipeline.
    if (rows_value / c->parallel >= 2) wanted = fmax(wanted, 2);
    uint32_t cuts = 1;
    for (size_t i = 0; i < WGF_MAX_KNOB_VALUES; i++) {
        if (knob->values[i] > cuts && knob->values[i] <= wanted * 1.15) cuts = knob->values[i];
    }
    return cuts;
}

// Sets the job's knobs as the row says, and gives the reason against it, or NULL. A row that was measured on this very
// shape knows better than a variant's `avoid`.
static const char *follow(const candidate *c, wgf_job *job) {
    const wgf_variant *variant = c->row->variant;
    const char *reason = wgf_job_prepare(job, variant, NULL);
    wgf_job planners = *job;
    if (!reason) reason = wgf_job_prepare(job, variant, c->row->knobs);
    if (reason) return reason;
    for (size_t i = 0; variant->knobs[i].name && !c->is_exact; i++) {
        const wgf_knob *knob = &variant->knobs[i];
        bool cuts_sums = strcmp(knob->name, "splits") == 0 || strcmp(knob->name, "parts") == 0;
        if (cuts_sums && strstr(c->row->knobs, knob->name))
            job->knobs[i] = rescale_cuts(knob, job->knobs[i], planners.knobs[i], c);
    }
    return wgf_job_object(job, variant, c->is_exact ? WGF_HEED_GUARD : WGF_HEED_AVOID);
}

// Says in `account` what became of each row that was tried.
static bool choose_by_row(const wgf_problem *problem, const wgf_caps *caps, const wgf_rows *rows, wgf_choice *choice,
                          wgf_text *account) {
    wgf_key key;
    wgf_key_of(problem, &key);
    wgf_text signature = {0};
    wgf_row_write_kind(&signature, problem->op, &key, caps, false);
    candidate best[MOST_CANDIDATES];
    size_t similar = 0, count = find_candidates(rows, &key, wgf_text_string(&signature), best, &similar);
    account->failed |= signature.failed;
    wgf_text_free(&signature);

    for (const candidate *c = best; c < best + count; c++) {
        wgf_job job = {.problem = problem, .caps = caps};
        const char *reason = follow(c, &job);
        wgf_text_printf(account, "%s the %srow for %s in %s%s%s\n", reason ? "not by" : "tuned by",
                        c->is_exact ? "" : "nearby ", c->row->sizes, c->row->source, reason ? ": " : "",
                        reason ? reason : "");
        if (reason) continue;
        choice->variant = c->row->variant;
        memcpy(choice->knobs, job.knobs, sizeof choice->knobs);
        return true;
    }
    wgf_text_printf(account, "untuned: %s ",
                    count     ? "no row suits"
                    : similar ? "no row is near"
                              : "there is no row like");
    wgf_row_write_kind(account, problem->op, &key, caps, true);
    wgf_text_printf(account, "\n");
    return false;
}

wgf_status wgf_select_tuned(const wgf_problem *problem, const wgf_caps *caps, const wgf_rows *rows, wgf_forced forced,
                            wgf_choice *choice, wgf_text *explanation, wgf_error *error) {
    if (forced.variant || (forced.knobs && *forced.knobs))
        return wgf_select(problem, caps, forced, choice, explanation, error);
    wgf_text account = {0};
    wgf_status status = WGF_OK;
    if (choose_by_row(problem, caps, rows, choice, &account)) {
        wgf_choice_explain(explanation, problem->op, choice);
    } else {
        status = wgf_select(problem, caps, forced, choice, explanation, error);
    }
    if (status == WGF_OK) wgf_text_printf(explanation, "%s", wgf_text_string(&account));
    explanation->failed |= account.failed;
    wgf_text_free(&account);
    return status;
}
